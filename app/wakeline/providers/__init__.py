"""Reaching models: addresses and keys, finding what is running, and litellm in a child process."""
