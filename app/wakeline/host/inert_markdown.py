"""Markdown that, when it is rendered, runs nothing and fetches nothing."""

import re

from markdown_it import MarkdownIt
from markdown_it.common.normalize_url import validateLink

from wakeline.core.text import for_terminal

# Code spans and plain addresses are matched only to be passed over.
_OPENS_HTML_OR_IMAGE = re.compile(
    r"(?P<kept>(?<!`)(`+)(?!`).{1,2000}?(?<!`)\2(?!`)|<https?://[^\s<>]*>)|<(?=[A-Za-z/!?])|!(?=\[)"
)
_ENTITIES = {"<": "&lt;", "!": "&#33;", "[": "&#91;"}


class _Reader(MarkdownIt):
    def __init__(self, *, html: bool) -> None:
        super().__init__("commonmark", {"html": html})
        self.enable("table")

    def validateLink(self, url: str) -> bool:
        """Keep every link, as a careless renderer would."""
        return True


def inert(markdown: str) -> str:
    """Turn HTML into text and images into links. Code stays exactly as it is."""
    markdown = for_terminal(markdown)
    lines = markdown.split("\n")
    in_code = {
        number
        for token in _Reader(html=False).parse(markdown)
        if token.type in ("fence", "code_block") and token.map
        for number in range(*token.map)
    }
    gently = "\n".join(line if number in in_code else _outside_spans(line) for number, line in enumerate(lines))
    if not _is_live(gently):
        return gently
    # What looked like a code span is none, or a link leads to a script.
    every = str.maketrans({character: _ENTITIES[character] for character in "<["})
    return "\n".join(line if number in in_code else line.translate(every) for number, line in enumerate(lines))


def _outside_spans(line: str) -> str:
    return _OPENS_HTML_OR_IMAGE.sub(lambda match: match["kept"] or _ENTITIES[match[0]], line)


def _is_live(markdown: str) -> bool:
    for block in _Reader(html=True).parse(markdown):
        for token in (block, *(block.children or ())):
            if token.type in ("html_block", "html_inline", "image") or not validateLink(
                str(token.attrs.get("href", ""))
            ):
                return True
    return False
