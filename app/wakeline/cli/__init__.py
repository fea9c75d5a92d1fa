"""The command line: its arguments, and the subcommands."""
