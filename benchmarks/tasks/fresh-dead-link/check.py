import posixpath
import re
from pathlib import Path

text = Path("README.md").read_text(encoding="utf-8")
links = re.findall(r"\[[^\]]+\]\(\s*<?([^)\s>#]+)[^)]*\)", text)
targets = [posixpath.normpath(link).lstrip("/") for link in links]
assert targets == ["docs/setup.md", "docs/print-labels.md", "docs/faq.md"], targets
assert "# Seed Swap" in text and "trading garden seeds" in text
assert not Path("docs/labels.md").exists()
