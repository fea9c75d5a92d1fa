"""Settings, and what they describe: models' addresses, the network, secrets and the workspace."""
