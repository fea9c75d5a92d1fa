"""A reply's Markdown as lines, in pieces, so that a reply that grows is only redrawn at its end."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, Paragraph
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from rich.theme import Theme
from textual.strip import Strip

from wakeline.core.text import for_terminal
from wakeline.tui.drawing.code import draw_code
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import BLANK, PLAIN, button, fit, spread
from wakeline.tui.drawing.wrapping import wrap_strip

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])  # HTML is shown as text.
_FENCE = re.compile(r"\s*(`{3,}|~{3,})(.*)")
_INDENT_OR_LIST_ITEM = re.compile(r"\s|[-*+] |\d+[.)] ")
_CODE_LINES_IN_A_PIECE = 100
# This follows a fence's language if the code goes on from the piece before. No cleaned text holds the character.
_CONTINUED = "\x01"
_LONGEST_LANGUAGE_NAME = 30
COPY_CODE = "copy_code"


class _Console(Console):
    palette: Palette


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield from _wrapped(self.text, console, options.max_width)


class _Paragraph(Paragraph):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield from _wrapped(self.text, console, options.max_width)


def _wrapped(text: Text, console: Console, width: int) -> Iterator[Segment]:
    """Wrap text as the rest of the app does, since Rich's rows do not say which of them go on from the one above."""
    for line in text.split("\n"):
        line.expand_tabs(4)
        whole = Strip(Segment.apply_style(line.render(console), console.get_style(line.style)))
        for row in wrap_strip(whole, width, is_code=False):
            yield from row
            yield Segment.line()


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        assert isinstance(console, _Console)
        palette = console.palette
        width = options.max_width
        language = self.lexer_name.removesuffix(_CONTINUED)
        code = self.text.plain[:-1]  # The last character is always a line end.
        rows = draw_code(code, language, width=max(width - 2, 2), palette=palette)
        if not self.lexer_name.endswith(_CONTINUED):
            name = Segment(fit("" if language == "text" else language, _LONGEST_LANGUAGE_NAME), palette.muted)
            rows.insert(0, spread([name], [button("copy", palette.accent, COPY_CODE)], width - 2))
        for row in rows:
            yield from Strip([Segment(" ", PLAIN), *row]).adjust_cell_length(width, PLAIN).apply_style(palette.raised)
            yield Segment.line()


class _Markdown(Markdown):
    elements: ClassVar[dict[str, Any]] = {
        **Markdown.elements,
        "heading_open": _Heading,
        "paragraph_open": _Paragraph,
        "fence": _Code,
        "code_block": _Code,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(text)
        for block in self.parsed:
            for token in block.children or ():
                # An entity such as &#x202e; has only now become a character.
                token.content = for_terminal(token.content)
                if token.type == "softbreak":  # In a chat, a line break is meant as one.
                    token.type = "hardbreak"


class _Piece(NamedTuple):
    text: str
    follows_gap: bool  # A blank line is drawn before it.


def _split_into_pieces(text: str) -> Iterator[_Piece]:
    """Split Markdown into pieces that can each be drawn alone: between blocks, and within long code."""
    lines: list[str] = []
    fence = ""  # These are the backticks or tildes that opened the present code block.
    opening_line = ""
    follows_gap = False
    for line in text.split("\n"):
        if fence:
            is_unindented = opening_line.startswith(fence)
            if len(lines) >= _CODE_LINES_IN_A_PIECE and is_unindented and not _FENCE.match(line):
                yield _Piece("\n".join([*lines, fence]), follows_gap)
                words = opening_line.removeprefix(fence).split()
                language = words[0] if words else ""
                lines = [fence + language + _CONTINUED]
                follows_gap = False
        elif line and lines and not lines[-1].strip() and not _INDENT_OR_LIST_ITEM.match(line):
            yield _Piece("\n".join(lines), follows_gap)
            lines = []
            follows_gap = True
        lines.append(line)
        if fence_line := _FENCE.fullmatch(line):
            marks, info = fence_line.groups()
            if not fence and "`" not in info:
                fence = marks
                opening_line = line
            elif marks.startswith(fence) and not info.strip():
                fence = ""
    yield _Piece("\n".join(lines), follows_gap)


@lru_cache(maxsize=4)
def _console(palette: Palette) -> Console:
    styles = {
        "markdown.code": palette.accent,
        "markdown.link": palette.accent,
        "markdown.item.number": palette.accent,
        "markdown.table.header": palette.accent,
        "markdown.link_url": palette.muted,
        "markdown.block_quote": palette.muted,
        "markdown.hr": palette.muted,
        "markdown.table.border": palette.muted,
        "markdown.item.bullet": palette.muted,
        "markdown.code_block": PLAIN,
        "markdown.list": PLAIN,
    }
    for level in range(1, 7):
        styles[f"markdown.h{level}"] = palette.accent + Style(bold=True)
    console = _Console(theme=Theme(styles), color_system="truecolor", force_terminal=True, no_color=False)
    console.palette = palette
    return console


@lru_cache(maxsize=512)
def _draw_piece(piece: str, width: int, palette: Palette) -> list[Strip]:
    console = _console(palette)
    lines = console.render_lines(_Markdown(piece), console.options.update(width=width), pad=False)
    strips = [Strip(Segment(segment.text, segment.style or Style()) for segment in line) for line in lines]
    if piece.lstrip()[:1] not in "`~":  # Rich puts blank lines around lists and tables.
        while strips and not strips[0].text.strip():
            del strips[0]
        while strips and not strips[-1].text.strip():
            del strips[-1]
    return strips


def code_blocks(text: str) -> list[str]:
    """Return the source of each code block, in the order of their copy buttons."""
    return [token.content.removesuffix("\n") for token in _PARSER.parse(text) if token.type in ("fence", "code_block")]


def draw_markdown(text: str, width: int, palette: Palette) -> list[Strip]:
    strips: list[Strip] = []
    for piece in _split_into_pieces(for_terminal(text).strip("\n")):
        if piece.follows_gap:
            strips.append(BLANK)
        strips += _draw_piece(piece.text, width, palette)
    return strips
