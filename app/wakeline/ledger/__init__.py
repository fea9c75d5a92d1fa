"""Storage: ledgers, blobs and the index of sessions."""
