"""Guessing at token counts, where no server has given them."""

import re

CAUTIOUS_BYTES = 3  # to a token, for what must fit; prose takes about four

_ENCODED_IMAGE = re.compile(rb"[A-Za-z0-9+/]{4000,}")
_IMAGE_BYTES = b"." * 4000  # an image costs about a thousand tokens, whatever the size of its file


def text_bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def clipped(text: str, most_bytes: int) -> str:
    """Its start and its end, if it is longer than that."""
    if (whole := text_bytes(text)) <= most_bytes:
        return text
    half = max(len(text) * (most_bytes - 40) // whole // 2, 1)
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"


def estimate_tokens(data: bytes) -> int:
    return len(_ENCODED_IMAGE.sub(_IMAGE_BYTES, data)) // 4
