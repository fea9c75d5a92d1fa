"""One module for each subcommand, with its `add_arguments` and its `run`. `cli/subcommands.py` lists them.

`--help` and Tab completion load these modules, so each imports what is slow only inside `run`. Work of more than a
few lines is in `cli/actions`.
"""
