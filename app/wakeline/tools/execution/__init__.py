"""Running commands and Python: shells, jobs, the interpreter and the sandbox."""
