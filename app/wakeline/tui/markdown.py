"""A reply's Markdown as lines, in pieces, so that a reply that grows is only redrawn at its end."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown
from rich.segment import Segment
from rich.style import Style
from rich.syntax import Syntax
from rich.theme import Theme
from textual.strip import Strip

from wakeline.core.text import for_terminal

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])  # <div> is text, too
_FENCE = re.compile(r"\s*(`{3,}|~{3,})(.*)")
_CONTINUES = re.compile(r"\s|[-*+] |\d+[.)] ")
_CODE_LINES_IN_A_PIECE = 200


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).removesuffix("\n")
        yield Syntax(code, self.lexer_name, theme=self.theme, word_wrap=True, padding=(0, 0, 0, 2))


class _Markdown(Markdown):
    elements: ClassVar[dict[str, Any]] = {
        **Markdown.elements,
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
    }

    def __init__(self, text: str, dark: bool) -> None:
        super().__init__("", code_theme="ansi_dark" if dark else "ansi_light", hyperlinks=False)
        self.parsed = _PARSER.parse(text)
        for token in (child for block in self.parsed for child in block.children or ()):
            token.content = for_terminal(token.content)  # an entity such as &#x202e; has only now become a character
            if token.type == "softbreak":  # in a chat, a line break is meant
                token.type = "hardbreak"


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """Each can be drawn alone. With each comes whether a blank line goes before it."""
    lines: list[str] = []
    fence = opening = ""
    gap = False
    for line in text.split("\n"):
        if not fence and line and lines and not lines[-1].strip() and not _CONTINUES.match(line):
            yield "\n".join(lines), gap
            lines, gap = [], True
        elif fence and len(lines) >= _CODE_LINES_IN_A_PIECE and opening[0] in "`~" and not _FENCE.match(line):
            yield "\n".join([*lines, fence]), gap
            lines, gap = [opening], False
        lines.append(line)
        if marker := _FENCE.fullmatch(line):
            if not fence and "`" not in marker[2]:
                fence, opening = marker[1], line
            elif marker[1].startswith(fence) and not marker[2].strip():
                fence = ""
    yield "\n".join(lines), gap


@lru_cache(maxsize=4)
def _console(accent: Style, muted: Style) -> Console:
    styles = {f"markdown.h{level}": accent + Style(bold=True) for level in range(1, 7)}
    styles |= dict.fromkeys(("markdown.code", "markdown.link", "markdown.item.number", "markdown.table.header"), accent)
    styles |= dict.fromkeys(
        ("markdown.link_url", "markdown.block_quote", "markdown.hr", "markdown.table.border"), muted
    )
    return Console(
        theme=Theme({**styles, "markdown.code_block": Style()}), color_system="truecolor", force_terminal=True
    )


@lru_cache(maxsize=512)
def _draw(piece: str, width: int, accent: Style, muted: Style, dark: bool) -> list[Strip]:
    console = _console(accent, muted)
    lines = console.render_lines(_Markdown(piece, dark), console.options.update(width=width), pad=False)
    strips = [Strip(Segment(segment.text, segment.style or Style()) for segment in line) for line in lines]
    if piece.lstrip()[:1] not in "`~":  # Rich puts blank lines around lists and tables
        while strips and not strips[0].text.strip():
            del strips[0]
        while strips and not strips[-1].text.strip():
            del strips[-1]
    return strips


def draw_markdown(text: str, width: int, accent: Style, muted: Style, *, dark: bool) -> list[Strip]:
    strips: list[Strip] = []
    for piece, gap in _pieces(for_terminal(text).strip("\n")):
        strips += [Strip([])] * gap + _draw(piece, width, accent, muted, dark)
    return strips
