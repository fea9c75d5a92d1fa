"""Arguments and subcommands. Each imports what it needs only when it is chosen."""
