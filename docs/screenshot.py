"""Make the README's picture: the real app, on a made-up session.

python docs/screenshot.py
"""

import asyncio
import os
import re
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.demo import make_demo
from support.project import put
from support.screen import Screen, make_app


async def take(root):
    app = make_app(root, resume="last")
    try:
        async with app.run_test(size=(156, 34)) as pilot:
            screen = Screen(pilot)
            for words in ("▸ shop", "✓ Edit", "Ask, or describe"):
                await screen.click(words)
            await screen.settle()
            return app.export_screenshot()
    finally:
        app.link.close()


with tempfile.TemporaryDirectory() as scratch:
    os.environ.clear()
    os.environ |= {"HOME": scratch, "TZ": "UTC"}
    time.tzset()
    shop = Path(scratch).resolve() / "shop"
    make_demo(shop, planned=False)
    layout = {"shown": ["chat", "ledger", "files"], "maximised": None, "files": 0.17, "side": 0.28, "plan": 0.3}
    put(shop.parent / ".wakeline/layout.json", layout)
    picture = re.sub(r"terminal-\d+", "terminal", asyncio.run(take(shop)))
    Path(__file__).with_suffix(".svg").write_text(picture, encoding="utf-8")
