"""Guessing at token counts, where no server has given them."""

import re

_ENCODED_IMAGE = re.compile(rb"[A-Za-z0-9+/]{4000,}")
_IMAGE_BYTES = b"." * 4000  # an image costs about a thousand tokens, whatever the size of its file


def estimate_tokens(data: bytes) -> int:
    return len(_ENCODED_IMAGE.sub(_IMAGE_BYTES, data)) // 4
