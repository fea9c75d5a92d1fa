"""Replacing the characters that providers refuse. One in an earlier message would fail every later request."""

import json
from copy import deepcopy
from typing import Any

from wakeline.core.text import well_formed
from wakeline.core.values import Json

# A signature covers these fields as the model gave them, so they are never changed.
_SIGNED = ("thinking_blocks", "reasoning_details", "reasoning_items")


def sendable(value: Any) -> Any:
    """Return this text or JSON data with each NUL as ␀, and each undecodable byte as �."""
    return value if _is_clean(value) else _cleaned(value)


class _CleanMessages:
    """Remembers the last conversation that needed no cleaning, so that a step checks only what it has added."""

    def __init__(self) -> None:
        self._known: list[Json] = []  # These are copies, since the last message of a conversation can still grow.

    def __call__(self, messages: list[Json]) -> list[Json]:
        same = 0
        for message, known in zip(messages, self._known, strict=False):
            if message != known:
                break
            same += 1
        if not _is_clean(messages[same:]):
            return [*messages[:same], *_cleaned(messages[same:])]
        self._known = [*self._known[:same], *deepcopy(messages[same:])]
        return messages


sendable_messages = _CleanMessages()


def _is_clean(value: Any) -> bool:
    """Tell whether data needs no cleaning. To encode a whole conversation is many times quicker than to walk it."""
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
