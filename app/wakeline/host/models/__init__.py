"""Finding, signing in to and trying models, outside any turn."""
