"""Opening a port safely, for the gateway and the executor."""
