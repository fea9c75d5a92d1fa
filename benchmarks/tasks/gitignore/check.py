from pathlib import Path

assert {"__pycache__/", ".venv/", "*.log"} <= set(Path(".gitignore").read_text().split())
