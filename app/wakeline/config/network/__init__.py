"""HTTP clients, with their proxies and certificates, and the hosts that a sandbox may reach."""
