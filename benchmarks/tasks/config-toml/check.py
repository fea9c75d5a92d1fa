import tomllib
from pathlib import Path

wanted = {"name": "tidy", "version": "1.5.0", "dependencies": ["click>=8.1"]}
assert tomllib.loads(Path("pyproject.toml").read_text()) == {"project": wanted}
