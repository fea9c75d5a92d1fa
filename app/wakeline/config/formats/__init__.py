"""Reading and editing what people write by hand: JSON with comments, front matter and URLs."""
