from html.parser import HTMLParser
from pathlib import Path

fields = []
tags = set()


class Page(HTMLParser):
    def handle_starttag(self, tag, attrs):
        tags.add(tag)
        if tag == "input":
            values = dict(reversed(attrs))
            fields.append((values.get("name"), (values.get("type") or "text").lower(), "required" in values))


Page().feed(Path("index.html").read_text(encoding="utf-8"))
assert fields == [("nickname", "text", True), ("email", "email", True), ("pw", "password", True)], fields
assert {"h1", "form", "label", "button", "link"} <= tags
