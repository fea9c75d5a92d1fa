"""Settings, paths and the names of environment variables."""
