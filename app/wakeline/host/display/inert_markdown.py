"""Markdown that, when it is rendered, runs nothing and fetches nothing."""

import re

from markdown_it import MarkdownIt
from markdown_it.common.normalize_url import validateLink
from markdown_it.token import Token

from wakeline.core.text import for_terminal

# Code spans and plain addresses are matched only to be passed over.
_OPENS_HTML_OR_IMAGE = re.compile(
    r"(?P<kept>(?<!`)(`+)(?!`).{1,2000}?(?<!`)\2(?!`)|<https?://[^\s<>]*>)|<(?=[A-Za-z/!?])|!(?=\[)"
)
_ENTITIES = {"<": "&lt;", "!": "&#33;", "[": "&#91;"}


class _Parser(MarkdownIt):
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
    prose = set(range(len(lines))) - _code_lines(markdown)
    safe = [_escape_outside_spans(line) if number in prose else line for number, line in enumerate(lines)]
    # A line is still live if what looked like a code span is none, or if a link leads to a script.
    still_live = _live_lines(safe) & prose
    for number in still_live:
        safe[number] = _escape_everywhere(lines[number])
    if still_live and _live_lines(safe):  # Escaping those lines has changed how others are read.
        for number in prose:
            safe[number] = _escape_everywhere(lines[number])
    return "\n".join(safe)


def _code_lines(markdown: str) -> set[int]:
    numbers: set[int] = set()
    for token in _Parser(html=False).parse(markdown):
        if token.type in ("fence", "code_block") and token.map:
            numbers.update(range(*token.map))
    return numbers


def _escape_everywhere(line: str) -> str:
    return line.replace("<", _ENTITIES["<"]).replace("[", _ENTITIES["["])


def _escape_outside_spans(line: str) -> str:
    return _OPENS_HTML_OR_IMAGE.sub(lambda match: match["kept"] or _ENTITIES[match[0]], line)


def _live_lines(lines: list[str]) -> set[int]:
    """Return the numbers of the lines that would run or fetch something."""
    live: set[int] = set()
    for block in _Parser(html=True).parse("\n".join(lines)):
        if any(map(_is_live, [block, *(block.children or ())])):
            live.update(range(*block.map) if block.map else range(len(lines)))
    return live


def _is_live(token: Token) -> bool:
    return token.type in ("html_block", "html_inline", "image") or not validateLink(str(token.attrs.get("href", "")))
