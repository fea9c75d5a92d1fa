"""Storage: sessions' ledgers and their index, blobs, and checkpoints of the workspace."""
