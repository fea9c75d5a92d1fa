"""Working on the values of pins. Nothing changes one in place, so they are shared and never copied deeply."""

import math
import re
from collections.abc import Iterable
from typing import Any

from wakeline.core.json_values import as_object, brief, check_size, lookup
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.workflows.errors import NodeError

_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\r": "\r"}


def as_number(value: Any, pin: str) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if math.isfinite(number):
        return number
    shown = "null" if value is None else one_line(repr(brief(value)), 60)
    raise NodeError(f"{pin} must be a number, and is {shown}.")


def as_run_output(result: object) -> Json:
    """Return an object as it is, and anything else under `response`."""
    return result if isinstance(result, dict) else {"response": result}


def joined(separator: str, parts: Iterable[str]) -> str:
    """Join the parts, failing as soon as the result would be too large."""
    kept = []
    characters = 0
    for part in parts:
        characters += len(part) + len(separator)
        check_size(characters)
        kept.append(part)
    return separator.join(kept)


def unescaped(text: str) -> str:
    if "\\" not in text:
        return text
    return re.sub(r"\\[ntr]", lambda match: _ESCAPES[match[0]], text)


def with_path(target: Any, path: str, value: Any) -> Any:
    """Return a copy in which the dotted path is set, with whatever objects were missing on the way to it."""
    key, dot, rest = path.partition(".")
    if isinstance(target, list) and key.isdecimal():
        index = int(key)
        if index > len(target):
            raise NodeError(f"The list has no item {index} to set: its length is {len(target)}.")
        item = with_path(lookup(target, key), rest, value) if dot else value
        return [*target[:index], item, *target[index + 1 :]]
    target = as_object(target)
    item = with_path(target.get(key), rest, value) if dot else value
    return {**target, key: item}
