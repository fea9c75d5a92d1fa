"""The ways of talking to a model about tools: native calls, calls in text, and guided calls for a small model."""
