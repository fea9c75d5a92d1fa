"""Source code and diffs as lines of the screen, in the theme's colours."""

from functools import lru_cache
from itertools import accumulate
from pathlib import PurePath

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name, get_all_lexers
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.core.text import for_terminal
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import PLAIN, wrap

_MOST_COLOURED = 60_000  # characters; lexers are slow
_LONGEST_COLOURED_LINE = 1000  # and some are quadratic in a line's length
_ROLES = {
    "Comment": "muted",
    "Keyword": "second",
    "Operator.Word": "second",
    "Literal.String": "good",
    "Literal.Number": "warning",
    "Name.Function": "accent",
    "Name.Class": "accent",
    "Name.Builtin": "accent",
    "Name.Tag": "accent",
    "Name.Decorator": "warning",
    "Name.Attribute": "warning",
    "Generic.Heading": "accent",
    "Generic.Subheading": "accent",
    "Generic.Inserted": "good",
    "Generic.Deleted": "bad",
}


@lru_cache(maxsize=1)
def _languages() -> dict[str, str]:
    """By name, file name and ending. Pygments' own look-ups read every installed package's metadata."""
    known = [(names, patterns) for _, names, patterns, _ in get_all_lexers(plugins=False) if names]
    by_file = {pattern.removeprefix("*.").lower(): names[0] for names, patterns in known for pattern in patterns}
    return by_file | {name: names[0] for names, _ in known for name in names} | {"h": "c"}


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    name = _languages().get(language.lower()) or _languages().get(PurePath(language).name.rpartition(".")[2].lower())
    return find_lexer_class_by_name(name)(stripnl=False) if name else None


@lru_cache(maxsize=512)
def _style(token: str, palette: Palette) -> Style:
    role = next((role for kind, role in _ROLES.items() if token.startswith(f"Token.{kind}")), None)
    return getattr(palette, role) if role else PLAIN


def coloured(code: str, language: str, palette: Palette) -> list[Strip]:
    """One for each line. `language` is a name or a file's path."""
    code = for_terminal(code).expandtabs(4)
    rows = code.split("\n")
    affordable = len(code) <= _MOST_COLOURED and max(map(len, rows)) <= _LONGEST_COLOURED_LINE
    if not affordable or not (lexer := _lexer(language)):
        return [Strip([Segment(row, PLAIN)]) for row in rows]
    tokens = (
        Segment(text, _style(str(token), palette)) for _, token, text in lexer.get_tokens_unprocessed(code + "\n")
    )
    strips = [Strip(line) for line in Segment.split_lines(tokens)]
    # What is approved must be what is shown, and a few lexers drop or move text.
    return strips if [strip.text for strip in strips] == rows else [Strip([Segment(row, PLAIN)]) for row in rows]


def folded(strip: Strip, width: int) -> list[Strip]:
    if strip.cell_length <= width:
        return [strip]
    rows = list(wrap(strip.text, max(width, 2), words=False))
    if len(strip) == 1:
        return [Strip([Segment(row, next(iter(strip)).style)]) for row in rows]
    return list(strip.divide(accumulate(Strip([Segment(row)]).cell_length for row in rows)))


def draw_code(code: str, language: str, width: int, palette: Palette, *, numbered: bool = False) -> list[Strip]:
    source = coloured(code, language, palette)
    margin = len(str(len(source))) + 2 if numbered else 0
    return [
        Strip([Segment(("" if at else f"{number}  ").rjust(margin), palette.muted), *row]) if numbered else row
        for number, strip in enumerate(source, 1)
        for at, row in enumerate(folded(strip, width - margin))
    ]
