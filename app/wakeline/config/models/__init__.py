"""Which model is meant, and at which provider and address."""
