"""Choosing the codec with which a file's text comes back as the same bytes."""

import codecs
from contextlib import suppress

from wakeline.core.errors import ToolError

_WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")  # UTF-32 is first, as its BOM begins with UTF-16's.
_SAMPLE_BYTES = 4000
# Without a BOM, text is taken to be wide only if it has this many characters, and this share of them is ASCII.
_FEWEST_CHARACTERS = 4
_LEAST_ASCII_SHARE = 0.6


def codec_for(data: bytes, named: str | None = None) -> str:
    """Return the codec for a file. Its BOM overrules the name given, and stays in the text as a character."""
    if codec := _wide_codec_by_bom(data):
        return codec
    if named is None:
        return _wide_codec_by_content(data) or "utf-8"
    try:
        codec = codecs.lookup(named).name.removesuffix("-sig")
    except (LookupError, ValueError):
        raise ToolError(f"The file cannot be read as {named!r}, which is no encoding. Leave out encoding.") from None
    if codec in ("utf-16", "utf-32") and data:  # These would add a BOM, and use this machine's byte order.
        is_big_endian = data[0::2].count(0) > data[1::2].count(0)
        return f"{codec}-be" if is_big_endian else f"{codec}-le"
    return codec


def is_wide(codec: str) -> bool:
    return codec.startswith(("utf-16", "utf-32"))


def error_handler(codec: str) -> str:
    """Return the error handler under which what does not decode is kept, and comes back unchanged."""
    return "surrogatepass" if is_wide(codec) else "surrogateescape"


def _sample(data: bytes, codec: str) -> str:
    with suppress(UnicodeError):
        return data[:_SAMPLE_BYTES].decode(codec, "surrogatepass")
    return ""


def _wide_codec_by_bom(data: bytes) -> str | None:
    if not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        return None
    for codec in _WIDE:
        text = _sample(data, codec)
        if text.startswith("\ufeff") and "\0" not in text:
            return codec
    return None


def _wide_codec_by_content(data: bytes) -> str | None:
    """Recognise wide text that has no BOM, if it is mostly ASCII and has no control characters."""
    if b"\0" not in data[:_SAMPLE_BYTES]:
        return None
    for codec in _WIDE:
        text = _sample(data, codec)
        is_mostly_ascii = len(text.encode("ascii", "ignore")) > len(text) * _LEAST_ASCII_SHARE
        if len(text) >= _FEWEST_CHARACTERS and is_mostly_ascii and "".join(text.split()).isprintable():
            return codec
    return None
