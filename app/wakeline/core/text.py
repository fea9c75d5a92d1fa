"""Making outside text safe to show, and short enough to show."""

import json
import re
from collections.abc import Sequence

# Control characters but tab and newline, bidirectional overrides, line separators, and bytes that did not decode.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def _visible(match: re.Match[str]) -> str:
    code = ord(match[0])
    if code < 0x20:
        return chr(0x2400 + code)
    return "\ufffd" if code >= 0xD800 else f"<U+{code:04X}>"


def for_terminal(text: str) -> str:
    """Show whatever a terminal would act on as a symbol. Nothing is dropped, so nothing can hide in an approval."""
    return _UNSAFE.sub(_visible, text.replace("\r\n", "\n"))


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


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some_of(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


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
