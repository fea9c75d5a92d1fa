import sys

# `python -m` puts the current folder first on the path, where a project's json.py would run in place of the real one.
if not sys.flags.safe_path:
    del sys.path[0]

from wakeline import main

sys.exit(main())
