"""What config.json may hold: its fields, their defaults and checks, and the values that they become."""
