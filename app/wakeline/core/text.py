"""Making outside text safe to show, and short enough to show."""

import json
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

# Control characters but tab and newline, bidirectional overrides, line separators, and bytes that did not decode.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SURROGATE = re.compile("[\ud800-\udfff]")

# These count as printable, yet draw nothing or only a blank.
_BLANK_LOOKING = frozenset(map(chr, (0x34F, 0x115F, 0x1160, 0x17B4, 0x17B5, 0x2800, 0x3164, 0xFFA0, 0xFFFC, 0x1D159)))
_NOT_PLAIN = re.compile(r"[^\t\n -~]+")
_GAP = re.compile(r"[ \t]{10,}")
_BLANK_LINES = re.compile(r"(?:^[ \t]*\n){4,}", re.MULTILINE)
_WIDEST_GAP = 40  # columns, which is more than code is indented by
_MOST_MARKS = 3  # accents on one letter


def _symbol(character: str) -> str:
    code = ord(character)
    if code < 0x20:
        return chr(0x2400 + code)
    return "\ufffd" if 0xD800 <= code <= 0xDFFF else f"<U+{code:04X}>"


def for_terminal(text: str) -> str:
    """Show whatever a terminal would act on as a symbol."""
    return _UNSAFE.sub(lambda match: _symbol(match[0]), text.replace("\r\n", "\n"))


def revealed(text: str, *, inline: bool = False) -> str:
    """Spell out whatever could hide a part of a command or a name, or push it out of view.

    That is characters that draw nothing or turn the text around, wide gaps and runs of blank lines. With `inline`,
    line breaks become symbols too, so that a name cannot pass for two lines of a list.
    """
    text = _NOT_PLAIN.sub(lambda match: _spelt_out(match[0]), text)
    text = _BLANK_LINES.sub(lambda match: f"<{count(match[0].count(chr(10)), 'blank line')}>\n", text)
    text = _GAP.sub(lambda match: _counted(match[0]), text)
    return text.replace("\n", "↵").replace("\t", "⇥") if inline else text


def _counted(gap: str) -> str:
    if len(gap.expandtabs(4)) <= _WIDEST_GAP:
        return gap
    kinds = [count(gap.count(blank), name) for blank, name in ((" ", "space"), ("\t", "tab")) if blank in gap]
    return f"<{' and '.join(kinds)}>"


@lru_cache(maxsize=10_000)
def _stands_alone(character: str) -> bool:
    """Tell whether it can be seen whatever is beside it, as nearly every character can."""
    is_mark = unicodedata.category(character) in ("Mn", "Me")
    return character.isprintable() and character not in _BLANK_LOOKING and not is_mark


def _spelt_out(unusual: str) -> str:
    """Give a stretch of text beyond ASCII, with a symbol for each character that cannot be seen."""
    if all(map(_stands_alone, set(unusual))):
        return unusual
    parts, marks, before = [], 0, " "
    for character, run in groupby(unusual):
        times = len(list(run))
        marks = marks + times if unicodedata.category(character) in ("Mn", "Me") else 0
        is_selector = "VARIATION SELECTOR" in unicodedata.name(character, "")
        ends_emoji = character == "\ufe0f" and times == 1 and unicodedata.category(before) == "So"
        is_unseen = not character.isprintable() or character in _BLANK_LOOKING or (is_selector and not ends_emoji)
        if not is_unseen and marks <= _MOST_MARKS:
            parts.append(character * times)
        elif times > 3:
            parts.append(f"<{times:,} × U+{ord(character):04X}>")
        else:
            parts.append(_symbol(character) * times)
        before = character
    return "".join(parts)


def to_json(value: object, *, indent: int | None = None) -> str:
    """Exact JSON that is also readable, and harmless on a terminal."""
    text = json.dumps(value, ensure_ascii=False, indent=indent, separators=None if indent else (",", ":"))
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def well_formed(text: str) -> str:
    """Replace undecodable bytes, which no provider accepts."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def one_line(text: str, limit: int = 100) -> str:
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit and len(text) <= limit * 4 else line[: limit - 1] + "…"


def revealed_start(text: str, limit: int = 100) -> str:
    """Give the start of a command or a name on one line, with nothing in that part hidden."""
    line = revealed(text[: limit * 100], inline=True)
    return line if len(line) <= limit and len(text) <= limit * 100 else line[: limit - 1] + "…"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some_of(names: Sequence[str], most: int = 8) -> str:
    listed = ", ".join(revealed(name, inline=True) for name in names[:most])
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed


def size(byte_count: float) -> str:
    for unit in ("bytes", "KB", "MB"):
        if byte_count < 1000:
            return f"{byte_count:.0f} {unit}"
        byte_count /= 1000
    return f"{byte_count:.1f} GB"


def progress_bar(done_bytes: int, total_bytes: int) -> str:
    if not total_bytes:
        return ""
    filled = 20 * done_bytes // total_bytes
    return f"[{'#' * filled}{'-' * (20 - filled)}] {size(done_bytes)} of {size(total_bytes)}"


def short_count(number: int) -> str:
    if number < 1000:
        return str(number)
    return f"{number / 1000:.1f}".removesuffix(".0") + "k" if number < 999_950 else f"{number / 1e6:.1f}M"


def dollars(amount: float) -> str:
    return f"${amount:.2f}" if amount >= 0.1 else f"${amount:.3f}"


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def is_binary(data: bytes) -> bool:
    """As git judges it."""
    return b"\0" in data[:8000]
