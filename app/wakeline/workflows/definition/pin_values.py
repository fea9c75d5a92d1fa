"""The values on a flow's pins. Nothing changes one in place, so they are shared and never copied deeply."""

import ast
import json
import math
import re
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

from wakeline.core.text import one_line
from wakeline.core.values import Json

LARGEST = 20_000_000  # characters; an item of a list or an object counts as ten
_DEEPEST = 100
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\r": "\r"}
_FENCE = re.compile(r"```[\w-]*[ \t]*\r?\n(.*?)```", re.DOTALL)
_OPENING = re.compile(r"[{\[]")
_LIKE_JSON = re.compile(r'[{\[]\s*["{\[]')
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}\[\]]', re.DOTALL)
_MOST_OPENINGS = 50
_DECODER = json.JSONDecoder(strict=False)


class NodeError(Exception):
    """A node cannot do its work. Whoever catches this says which node."""


def check_size(size: int) -> None:
    if size > LARGEST:
        raise NodeError(f"A value has grown past the limit of {LARGEST:,} characters or {LARGEST // 10:,} items.")


def as_json(value: Any) -> Any:
    """A copy that JSON can hold. A value that is small only because its parts are shared is refused here."""
    size = 0

    def copy(part: Any, depth: int) -> Any:
        nonlocal size
        check_size(size := size + (len(part) if isinstance(part, str) else 10))
        if depth > _DEEPEST:
            raise NodeError(f"A value is nested more than {_DEEPEST} deep.")
        if isinstance(part, dict):
            return {str(key): copy(item, depth + 1) for key, item in part.items()}
        if isinstance(part, list | tuple | set):
            return [copy(item, depth + 1) for item in (sorted(part, key=str) if isinstance(part, set) else part)]
        if isinstance(part, float) and not math.isfinite(part):
            return None
        return part if isinstance(part, str | int | float | None) else str(part)

    return copy(value, 0)


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else str(as_json(value) if isinstance(value, dict | list) else value)


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_names(value: Any) -> list[str]:
    """Trimmed, without repeats. Text may part them with commas."""
    items = value.split(",") if isinstance(value, str) else as_list(value)
    names = (as_text(item.get("name") if isinstance(item, dict) else item).strip() for item in items)
    return list(dict.fromkeys(filter(None, names)))


def as_number(value: Any, pin: str) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(number := float(value)):
            return number
    raise NodeError(f"{pin} must be a number, and is {'null' if value is None else one_line(repr(brief(value)), 60)}.")


def dumps(value: Any, **options: Any) -> str:
    return json.dumps(as_json(value), ensure_ascii=False, **options)


def joined(separator: str, parts: Iterable[str]) -> str:
    kept, size = [], 0
    for part in parts:
        check_size(size := size + len(part) + len(separator))
        kept.append(part)
    return separator.join(kept)


def unescaped(text: str) -> str:
    return re.sub(r"\\[ntr]", lambda match: _ESCAPES[match[0]], text) if "\\" in text else text


def lookup(value: Any, path: str) -> Any:
    """`a.b.0` or `a.b[0]`. None for a miss."""
    for key in (path.replace("[", ".").replace("]", "").lstrip(".") if "[" in path else path).split("."):
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and key.removeprefix("-").isdecimal() and -len(value) <= int(key) < len(value):
            value = value[int(key)]
        else:
            return None
    return value


def with_path(target: Any, path: str, value: Any) -> Any:
    """A copy with the dotted key set, and whatever objects lead to it."""
    key, dot, rest = path.partition(".")
    if isinstance(target, list) and key.isdecimal():
        if (at := int(key)) > len(target):
            raise NodeError(f"The list has no item {at} to set: its length is {len(target)}.")
        return [*target[:at], with_path(lookup(target, key), rest, value) if dot else value, *target[at + 1 :]]
    return {**as_object(target), key: with_path(as_object(target).get(key), rest, value) if dot else value}


def _closing(text: str, start: int) -> int:
    depth = 0
    for each in _STRING_OR_BRACKET.finditer(text, start):
        if not (depth := depth + (each[0] in "{[") - (each[0] in "}]")):
            return each.end()
    return len(text)


def parse_loosely(text: str) -> Any:
    """JSON as models write it: perhaps in a fence, among words, or as a Python literal. Raises NodeError."""
    text = text.strip()
    with suppress(ValueError, RecursionError):
        return _DECODER.decode(text)
    fenced = _FENCE.search(text)
    for candidate in (fenced[1].strip(), text) if fenced else (text,):
        with suppress(ValueError, RecursionError):
            return _DECODER.decode(candidate)
        # Before the search for JSON within it, which would find the [1] of {'a': [1]}.
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            literal = ast.literal_eval(candidate if len(candidate) < 1_000_000 else "")
            if not isinstance(literal, tuple) or candidate.startswith("("):  # 1,000 is no pair
                return as_json(literal)
        broken_until = 0
        for opening in islice(_OPENING.finditer(candidate), _MOST_OPENINGS):
            if (at := opening.start()) >= broken_until:
                with suppress(ValueError, RecursionError):
                    return _DECODER.raw_decode(candidate, at)[0]
                # A part of JSON that is broken or cut off must not pass for the whole.
                broken_until = _closing(candidate, at) if _LIKE_JSON.match(candidate, at) else 0
    raise NodeError(f"This is not JSON: {one_line(text, 200)}" if text else "There is no text to read as JSON.")


def parsed_if_json(value: Any) -> Any:
    """Text that is wholly a JSON object or list becomes that. Anything else stays."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def brief(value: Any, mask: Callable[[str], str] = str, depth: int = 3) -> Any:
    """The start of a value, at a cost that does not depend on its size. Masking comes before the cut."""
    if isinstance(value, str):
        shown = mask(value[:3000])
        return shown[:200] + "…" * (len(shown) > 200)
    if isinstance(value, dict | list) and value and not depth:
        return "…"
    if isinstance(value, dict):
        return {brief(key, mask): brief(item, mask, depth - 1) for key, item in islice(value.items(), 6)}
    if isinstance(value, list):
        return [brief(item, mask, depth - 1) for item in value[:3]] + ["…"] * (len(value) > 3)
    return as_json(value)
