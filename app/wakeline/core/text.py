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
_MOST_REPEATED_SYMBOLS = 3  # More of one hidden character are given as a count.
_MARK_CATEGORIES = ("Mn", "Me")  # These are Unicode's, for accents and the like.
_EMOJI_SELECTOR = "\ufe0f"
_CONTROL_PICTURES = 0x2400  # Unicode has a symbol for each control character, in order from here.
_BAR_CELLS = 20


def _symbol(character: str) -> str:
    """Return something that can be seen, to stand for a character that cannot."""
    code = ord(character)
    if code < ord(" "):
        return chr(_CONTROL_PICTURES + code)
    if _SURROGATE.match(character):
        return "\ufffd"
    return f"<U+{code:04X}>"


def for_terminal(text: str) -> str:
    """Show whatever a terminal would act on as a symbol."""
    return _UNSAFE.sub(lambda match: _symbol(match[0]), text.replace("\r\n", "\n"))


def revealed(text: str, *, inline: bool = False) -> str:
    """Spell out whatever could hide a part of a command or a name, or push it out of view.

    That is characters that draw nothing or turn the text around, wide gaps and runs of blank lines. With `inline`,
    line breaks become symbols too, so that a name cannot pass for two lines of a list.
    """
    text = _NOT_PLAIN.sub(lambda match: _spell_out(match[0]), text)
    text = _BLANK_LINES.sub(lambda match: _describe_blank_lines(match[0]), text)
    text = _GAP.sub(lambda match: _describe_if_wide(match[0]), text)
    return text.replace("\n", "↵").replace("\t", "⇥") if inline else text


def _describe_blank_lines(lines: str) -> str:
    how_many = count(lines.count("\n"), "blank line")
    return f"<{how_many}>\n"


def _describe_if_wide(gap: str) -> str:
    if len(gap.expandtabs(4)) <= _WIDEST_GAP:
        return gap
    counts = []
    if " " in gap:
        counts.append(count(gap.count(" "), "space"))
    if "\t" in gap:
        counts.append(count(gap.count("\t"), "tab"))
    return f"<{' and '.join(counts)}>"


@lru_cache(maxsize=10_000)
def _is_always_visible(character: str) -> bool:
    """Tell whether a character can be seen whatever is beside it, as nearly every one can."""
    is_mark = unicodedata.category(character) in _MARK_CATEGORIES
    return character.isprintable() and character not in _BLANK_LOOKING and not is_mark


def _spell_out(text: str) -> str:
    """Put a symbol for each character that cannot be seen, in a stretch of text that is not plain ASCII."""
    if all(map(_is_always_visible, set(text))):
        return text
    parts = []
    marks_in_a_row = 0
    previous = " "
    for character, run in groupby(text):
        times = len(list(run))
        if unicodedata.category(character) in _MARK_CATEGORIES:
            marks_in_a_row += times
        else:
            marks_in_a_row = 0
        ends_an_emoji = character == _EMOJI_SELECTOR and times == 1 and unicodedata.category(previous) == "So"
        if marks_in_a_row <= _MOST_MARKS and (ends_an_emoji or not _draws_nothing(character)):
            parts.append(character * times)
        elif times > _MOST_REPEATED_SYMBOLS:
            parts.append(f"<{times:,} × U+{ord(character):04X}>")
        else:
            parts.append(_symbol(character) * times)
        previous = character
    return "".join(parts)


def _draws_nothing(character: str) -> bool:
    is_selector = "VARIATION SELECTOR" in unicodedata.name(character, "")
    return is_selector or not character.isprintable() or character in _BLANK_LOOKING


def to_json(value: object, *, indent: int | None = None) -> str:
    """Return exact JSON that is also readable, and harmless on a terminal."""
    text = json.dumps(value, ensure_ascii=False, indent=indent, separators=None if indent else (",", ":"))
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def well_formed(text: str) -> str:
    """Replace undecodable bytes, which no provider accepts."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def one_line(text: str, limit: int = 100) -> str:
    """Return the start of a text on one line, with single spaces between its words."""
    start = text[: limit * 4]  # The text may be huge, and this much nearly always fills the line.
    return _shortened(" ".join(start.split()), limit, has_more=len(start) < len(text))


def revealed_start(text: str, limit: int = 100) -> str:
    """Return the start of a command or a name on one line, with nothing in that part hidden."""
    start = text[: limit * 100]  # A long run of blanks shrinks to a few words.
    return _shortened(revealed(start, inline=True), limit, has_more=len(start) < len(text))


def _shortened(line: str, limit: int, *, has_more: bool) -> str:
    if has_more or len(line) > limit:
        return line[: limit - 1] + "…"
    return line


def count(number: int, noun: str, plural: str = "") -> str:
    """Return a number with its noun, as in "1 file" or "1,200 files"."""
    if number == 1:
        return f"{number:,} {noun}"
    return f"{number:,} {plural or noun + 's'}"


def some_of(names: Sequence[str], most: int = 8) -> str:
    """List the first few names, as in "a, b and 3 more"."""
    listed = ", ".join(revealed(name, inline=True) for name in names[:most])
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed


def size(byte_count: float) -> str:
    for unit in ("bytes", "KB", "MB"):
        if byte_count < 1000:
            return f"{byte_count:.0f} {unit}"
        byte_count /= 1000
    return f"{byte_count:.1f} GB"


def duration_text(duration_s: float) -> str:
    minutes, seconds = divmod(round(duration_s), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    if minutes:
        return f"{minutes} min {seconds} s"
    return f"{seconds} s" if seconds else "under 1 s"


def progress_bar(done_bytes: int, total_bytes: int) -> str:
    if not total_bytes:
        return ""
    filled = _BAR_CELLS * done_bytes // total_bytes
    bar = ("#" * filled).ljust(_BAR_CELLS, "-")
    return f"[{bar}] {size(done_bytes)} of {size(total_bytes)}"


def short_count(number: int) -> str:
    """Return a number in a few characters, as in "950", "12.5k" or "1.2M"."""
    if number < 1000:
        return str(number)
    if number < 999_950:  # Any more would be rounded to 1000k.
        return f"{number / 1000:.1f}".removesuffix(".0") + "k"
    return f"{number / 1e6:.1f}M"


def fenced(text: str, language: str = "") -> str:
    """Put a text in a Markdown code block, with a fence that nothing in the text can close."""
    most_backticks = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, most_backticks + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def is_binary(data: bytes) -> bool:
    """Tell whether data is binary, by the same test as git's."""
    return b"\0" in data[:8000]
