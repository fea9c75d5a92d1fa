"""What opens over the panes. None is imported until it is wanted."""
