import json
from pathlib import Path

assert json.loads(Path("config.json").read_text()) == {"name": "shop", "port": 8080, "debug": False}
