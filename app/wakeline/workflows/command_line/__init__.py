"""Reading a flow's inputs from the words of a command."""
