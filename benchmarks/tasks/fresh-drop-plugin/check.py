import json
from pathlib import Path

assert json.loads(Path("dashboard.json").read_text(encoding="utf-8")) == {
    "title": "Kitchen screen",
    "widgets": ["clock", "calendar"],
    "settings": {"clock": {"format": "24h"}, "calendar": {"days": 7}},
}
