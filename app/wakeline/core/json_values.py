"""Reading, copying and shortening JSON whose shape is not known in advance."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any

from wakeline.core.values import Json

MOST_CHARACTERS = 20_000_000  # in one value
CHARACTERS_PER_ITEM = 10  # what anything but a string counts as
_DEEPEST = 100

_BRIEF_CHARACTERS = 200
_BRIEF_KEYS = 6
_BRIEF_ITEMS = 3
_MASKED_CHARACTERS = 3000  # More is masked than is shown, so that a secret which crosses the cut is still recognised.


class JsonValueError(Exception):
    """A value is too large, is nested too deeply, or is not JSON. Whoever catches this says where it came from."""


def check_size(characters: int) -> None:
    if characters > MOST_CHARACTERS:
        most_items = MOST_CHARACTERS // CHARACTERS_PER_ITEM
        raise JsonValueError(
            f"A value has grown past the limit of {MOST_CHARACTERS:,} characters or {most_items:,} items."
        )


def as_json(value: Any) -> Any:
    """Return a copy that JSON can hold.

    Raises JsonValueError for one that is too deep or too large, even if it is small in memory because it shares parts.
    """
    characters = 0

    def copy(part: Any, depth: int) -> Any:
        nonlocal characters
        characters += len(part) if isinstance(part, str) else CHARACTERS_PER_ITEM
        check_size(characters)
        if depth > _DEEPEST:
            raise JsonValueError(f"A value is nested more than {_DEEPEST} deep.")
        if isinstance(part, dict):
            return {str(key): copy(item, depth + 1) for key, item in part.items()}
        if isinstance(part, list | tuple):
            return [copy(item, depth + 1) for item in part]
        if isinstance(part, set):
            return [copy(item, depth + 1) for item in sorted(part, key=str)]
        if isinstance(part, float) and not math.isfinite(part):
            return None
        return part if isinstance(part, str | int | float | None) else str(part)

    return copy(value, 0)


def as_text(value: Any) -> str:
    """Return the value as Python prints it, except that null is empty."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, dict | list):
        return str(as_json(value))
    return str(value)


def as_list(value: Any) -> list[Any]:
    """Return a list as it is, null as an empty list, and anything else as a list of one."""
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def as_object(value: Any) -> Json:
    """Return an object as it is, and anything else as an empty one."""
    return value if isinstance(value, dict) else {}


def as_names(value: Any) -> list[str]:
    """Return the names in a list or in comma-separated text, trimmed and without repeats.

    An object in the list stands for its `name`.
    """
    items = value.split(",") if isinstance(value, str) else as_list(value)
    names = (as_text(item.get("name") if isinstance(item, dict) else item).strip() for item in items)
    return list(dict.fromkeys(name for name in names if name))


def dumps(value: Any, **options: Any) -> str:
    """Return the JSON text of any value, within the limits of `as_json`. The options are those of `json.dumps`."""
    return json.dumps(as_json(value), ensure_ascii=False, **options)


def parsed_if_json(value: Any) -> Any:
    """Parse text that is wholly a JSON object or list, and return anything else as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def lookup(value: Any, path: str) -> Any:
    """Return what lies at a path such as `a.b.0` or `a.b[0]`, or None if nothing does."""
    if "[" in path:
        path = path.replace("[", ".").replace("]", "").lstrip(".")
    for key in path.split("."):
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and _is_index(key, len(value)):
            value = value[int(key)]
        else:
            return None
    return value


def _is_index(key: str, length: int) -> bool:
    return key.removeprefix("-").isdecimal() and -length <= int(key) < length


def brief(value: Any, mask: Callable[[str], str] = str, depth: int = 3) -> Any:
    """Return the start of a value, at a cost that does not depend on its size. Text is masked before it is cut."""
    if isinstance(value, str):
        text = mask(value[:_MASKED_CHARACTERS])
        return text[:_BRIEF_CHARACTERS] + "…" if len(text) > _BRIEF_CHARACTERS else text
    if isinstance(value, dict | list) and value and depth == 0:
        return "…"
    if isinstance(value, dict):
        return {brief(key, mask): brief(item, mask, depth - 1) for key, item in islice(value.items(), _BRIEF_KEYS)}
    if isinstance(value, list):
        items = [brief(item, mask, depth - 1) for item in value[:_BRIEF_ITEMS]]
        return [*items, "…"] if len(value) > _BRIEF_ITEMS else items
    return as_json(value)
