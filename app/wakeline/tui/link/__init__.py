"""The link between the app and the host, which runs on a thread of its own."""
