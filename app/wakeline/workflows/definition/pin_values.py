"""The values on a flow's pins. Nothing changes one in place, so they are shared and never copied deeply."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

from wakeline.core.json_values import JsonValueError as NodeError
from wakeline.core.json_values import (
    as_json,
    as_list,
    as_names,
    as_object,
    as_text,
    brief,
    check_size,
    dumps,
    lookup,
    parsed_if_json,
)
from wakeline.core.text import one_line

__all__ = [
    "NodeError",
    "as_json",
    "as_list",
    "as_names",
    "as_number",
    "as_object",
    "as_text",
    "brief",
    "check_size",
    "dumps",
    "joined",
    "lookup",
    "parse_loosely",
    "parsed_if_json",
    "unescaped",
    "with_path",
]

_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\r": "\r"}
_FENCE = re.compile(r"```[\w-]*[ \t]*\r?\n(.*?)```", re.DOTALL)
_OPENING = re.compile(r"[{\[]")
_LIKE_JSON = re.compile(r'[{\[]\s*["{\[]')
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}\[\]]', re.DOTALL)
_MOST_OPENINGS = 50
_DECODER = json.JSONDecoder(strict=False)


def as_number(value: Any, pin: str) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(number := float(value)):
            return number
    raise NodeError(f"{pin} must be a number, and is {'null' if value is None else one_line(repr(brief(value)), 60)}.")


def joined(separator: str, parts: Iterable[str]) -> str:
    kept, size = [], 0
    for part in parts:
        check_size(size := size + len(part) + len(separator))
        kept.append(part)
    return separator.join(kept)


def unescaped(text: str) -> str:
    return re.sub(r"\\[ntr]", lambda match: _ESCAPES[match[0]], text) if "\\" in text else text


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
