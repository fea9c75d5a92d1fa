"""The keys and tokens that are masked, and kept from the programs that we start."""
