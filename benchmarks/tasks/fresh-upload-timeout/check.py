import tomllib
from pathlib import Path

assert tomllib.loads(Path("sync.toml").read_text(encoding="utf-8")) == {
    "name": "photo-sync",
    "download": {"timeout_seconds": 30, "retries": 3},
    "upload": {"timeout_seconds": 120, "retries": 5},
    "log": {"level": "info"},
}
