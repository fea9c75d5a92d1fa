"""Running a flow in memory. It does no I/O, yields whatever it needs from outside, and is given its node types."""
