"""The help that a small model without native tool calls needs to get work done."""
