"""Replacing the characters that providers refuse. One in an earlier message would fail every later request."""

import json
from typing import Any

from wakeline.core.text import well_formed

_SIGNED = (
    "thinking_blocks",
    "reasoning_details",
    "reasoning_items",
)  # A signature covers these, as the model gave them.


def sendable(value: Any) -> Any:
    """Give this text or JSON data with each NUL as ␀, and each undecodable byte as �."""
    return value if _is_clean(value) else _cleaned(value)


def _is_clean(value: Any) -> bool:
    """Every request holds the whole conversation, and to encode that is many times quicker than to walk it."""
    try:
        return b"\\u0000" not in json.dumps(value, ensure_ascii=False, check_circular=False).encode()
    except UnicodeEncodeError:
        return False


def _cleaned(value: Any) -> Any:
    if isinstance(value, str):
        return well_formed(value).replace("\0", "␀")
    if isinstance(value, list):
        return [_cleaned(item) for item in value]
    if isinstance(value, dict):
        return {_cleaned(name): _cleaned_field(name, item) for name, item in value.items()}
    return value


def _cleaned_field(name: str, value: Any) -> Any:
    if name in _SIGNED:
        return value
    if name == "arguments" and isinstance(value, str) and "\\u0000" in value:
        # A call's arguments are JSON within a string, which litellm or the server will read.
        try:
            return json.dumps(_cleaned(json.loads(value)), ensure_ascii=False)
        except ValueError:
            pass
    return _cleaned(value)
