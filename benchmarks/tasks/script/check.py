import json
from pathlib import Path

wanted = {"name": "site", "scripts": {"test": "node --test", "lint": "eslint ."}}
assert json.loads(Path("package.json").read_text()) == wanted
