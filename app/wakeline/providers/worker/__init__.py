"""The child process that imports litellm, which would stall the interface for seconds if we did."""
