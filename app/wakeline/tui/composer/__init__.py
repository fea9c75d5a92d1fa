"""Where the user writes a message: the prompt, and what is shown just above it."""
