"""The inspector: any model call as it was sent, or any other event."""
