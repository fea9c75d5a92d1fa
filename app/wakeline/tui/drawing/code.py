"""Source code as lines of the screen, in the theme's colours."""

from functools import lru_cache
from pathlib import PurePath

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name, get_all_lexers
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.core.text import for_terminal
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import PLAIN
from wakeline.tui.drawing.wrapping import wrap_strip

MOST_HIGHLIGHTED_CHARACTERS = 60_000  # Lexers are slow.
_LONGEST_HIGHLIGHTED_LINE = 1000  # Some take time that grows with the square of a line's length.


@lru_cache(maxsize=1)
def _languages() -> dict[str, str]:
    """Map languages' names, file names and endings to the name of a lexer.

    Pygments' own look-ups are not used, as they read every installed package's metadata.
    """
    by_file = {}
    by_name = {}
    for _, names, patterns, _ in get_all_lexers(plugins=False):
        if not names:
            continue
        for pattern in patterns:
            by_file[pattern.removeprefix("*.").lower()] = names[0]
        for name in names:
            by_name[name] = names[0]
    return by_file | by_name | {"h": "c"}


def language_name(language: str) -> str:
    """Return the name of the lexer for a language or a file's path, or "" if there is none."""
    ending = PurePath(language).name.rpartition(".")[2]
    return _languages().get(language.lower()) or _languages().get(ending.lower(), "")


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    name = language_name(language)
    return find_lexer_class_by_name(name)(stripnl=False) if name else None


@lru_cache(maxsize=512)
def _style(token_type: str, palette: Palette) -> Style:
    styles = {
        "Comment": palette.muted,
        "Keyword": palette.secondary,
        "Operator.Word": palette.secondary,
        "Literal.String": palette.good,
        "Literal.Number": palette.warning,
        "Name.Function": palette.accent,
        "Name.Class": palette.accent,
        "Name.Builtin": palette.accent,
        "Name.Tag": palette.accent,
        "Name.Decorator": palette.warning,
        "Name.Attribute": palette.warning,
        "Generic.Heading": palette.accent,
        "Generic.Subheading": palette.accent,
        "Generic.Inserted": palette.good,
        "Generic.Deleted": palette.bad,
    }
    for family, style in styles.items():
        if token_type.startswith(f"Token.{family}"):
            return style
    return PLAIN


def highlight(code: str, language: str, palette: Palette) -> list[Strip]:
    """Return each line of the code in its colours. `language` is a name or a file's path."""
    code = for_terminal(code).expandtabs(4)
    rows = code.split("\n")
    is_affordable = len(code) <= MOST_HIGHLIGHTED_CHARACTERS and max(map(len, rows)) <= _LONGEST_HIGHLIGHTED_LINE
    lexer = _lexer(language) if is_affordable else None
    if lexer:
        tokens = lexer.get_tokens_unprocessed(code + "\n")
        segments = (Segment(text, _style(str(token_type), palette)) for _, token_type, text in tokens)
        strips = [Strip(line) for line in Segment.split_lines(segments)]
        # What is approved must be what is shown, and a few lexers drop or move text.
        if [strip.text for strip in strips] == rows:
            return strips
    return [Strip([Segment(row, PLAIN)]) for row in rows]


def draw_code(code: str, language: str, width: int, palette: Palette) -> list[Strip]:
    return [row for line in highlight(code, language, palette) for row in wrap_strip(line, width)]


def draw_numbered_code(code: str, language: str, width: int, palette: Palette) -> list[list[Strip]]:
    """Return the rows that each line of the code takes. Only the first has its number."""
    source = highlight(code, language, palette)
    margin = len(str(len(source))) + 2
    indent = Segment(" " * margin, PLAIN)
    drawn = []
    for number, line in enumerate(source, 1):
        first, *rest = wrap_strip(line, width - margin)
        label = Segment(f"{number}  ".rjust(margin), palette.muted)
        drawn.append([Strip([label, *first]), *(Strip([indent, *row]) for row in rest)])
    return drawn
