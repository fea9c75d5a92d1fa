"""Running a flow's nodes in memory. It does no I/O, and yields whatever it needs from outside."""
