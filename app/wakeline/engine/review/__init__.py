"""Having a fresh context judge the work."""
