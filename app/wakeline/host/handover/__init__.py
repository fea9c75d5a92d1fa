"""Handing a conversation over: as a document to read, or as a bundle that another machine can import."""
