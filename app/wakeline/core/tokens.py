"""Estimating token counts, where no server has given them."""

import re

# These are bytes to a token. The cautious figure is for what must fit.
TYPICAL_BYTES = 4
CAUTIOUS_BYTES = 3

IMAGE_BYTES = 4000  # An image costs about as many tokens as this much text, whatever the size of its file.

_ENCODED_IMAGE = re.compile(rb"[A-Za-z0-9+/]{4000,}")
_IMAGE_FILLER = b"." * IMAGE_BYTES
_OMISSION_MARK_BYTES = 40


def text_bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def clipped(text: str, most_bytes: int) -> str:
    """Return the text whole if it fits, and otherwise its start and its end, with a mark for what is left out."""
    whole_bytes = text_bytes(text)
    if whole_bytes <= most_bytes:
        return text
    kept_characters = len(text) * (most_bytes - _OMISSION_MARK_BYTES) // whole_bytes
    half = max(kept_characters // 2, 1)
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"


def estimate_tokens(data: bytes) -> int:
    return len(_ENCODED_IMAGE.sub(_IMAGE_FILLER, data)) // TYPICAL_BYTES
