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
from rich.theme import Theme
from textual.strip import Strip

from wakeline.core.text import for_terminal
from wakeline.tui.drawing.code import draw_code
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import BLANK, PLAIN, button, fit, spread

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])  # <div> is text, too
_FENCE = re.compile(r"\s*(`{3,}|~{3,})(.*)")
_CONTINUES = re.compile(r"\s|[-*+] |\d+[.)] ")
_CODE_LINES_IN_A_PIECE = 100
_CONTINUED = "\x01"  # after a fence's language: this goes on from the piece before. No cleaned text holds it.
COPY_CODE = "copy_code"


class _Console(Console):
    palette: Palette


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        assert isinstance(console, _Console)
        palette, width, language = console.palette, options.max_width, self.lexer_name
        rows = draw_code(self.text.plain[:-1], language.removesuffix(_CONTINUED), max(width - 2, 2), palette)
        if not language.endswith(_CONTINUED):
            name = Segment(fit("" if language == "text" else language, 30), palette.muted)
            rows.insert(0, spread([name], [button("copy", palette.accent, COPY_CODE)], width - 2))
        for row in rows:
            yield from Strip([Segment(" ", PLAIN), *row]).adjust_cell_length(width, PLAIN).apply_style(palette.raised)
            yield Segment.line()


class _Markdown(Markdown):
    elements: ClassVar[dict[str, Any]] = {
        **Markdown.elements,
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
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
            lines, gap = [fence + "".join(opening[len(fence) :].split()[:1]) + _CONTINUED], False
        lines.append(line)
        if marker := _FENCE.fullmatch(line):
            if not fence and "`" not in marker[2]:
                fence, opening = marker[1], line
            elif marker[1].startswith(fence) and not marker[2].strip():
                fence = ""
    yield "\n".join(lines), gap


@lru_cache(maxsize=4)
def _console(palette: Palette) -> Console:
    accent, muted = palette.accent, palette.muted
    styles = {f"markdown.h{level}": accent + Style(bold=True) for level in range(1, 7)}
    styles |= dict.fromkeys(("markdown.code", "markdown.link", "markdown.item.number", "markdown.table.header"), accent)
    styles |= dict.fromkeys(
        ("markdown.link_url", "markdown.block_quote", "markdown.hr", "markdown.table.border"), muted
    )
    styles |= {"markdown.code_block": PLAIN, "markdown.list": PLAIN, "markdown.item.bullet": muted}
    console = _Console(theme=Theme(styles), color_system="truecolor", force_terminal=True, no_color=False)
    console.palette = palette
    return console


@lru_cache(maxsize=512)
def _draw(piece: str, width: int, palette: Palette) -> list[Strip]:
    console = _console(palette)
    lines = console.render_lines(_Markdown(piece), console.options.update(width=width), pad=False)
    strips = [Strip(Segment(segment.text, segment.style or Style()) for segment in line) for line in lines]
    if piece.lstrip()[:1] not in "`~":  # Rich puts blank lines around lists and tables
        while strips and not strips[0].text.strip():
            del strips[0]
        while strips and not strips[-1].text.strip():
            del strips[-1]
    return strips


def code_blocks(text: str) -> list[str]:
    """The source of each, in the order of their copy buttons."""
    return [token.content.removesuffix("\n") for token in _PARSER.parse(text) if token.type in ("fence", "code_block")]


def draw_markdown(text: str, width: int, palette: Palette) -> list[Strip]:
    strips: list[Strip] = []
    for piece, gap in _pieces(for_terminal(text).strip("\n")):
        strips += [BLANK] * gap + _draw(piece, width, palette)
    return strips
