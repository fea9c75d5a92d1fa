"""Reading JSON as models write it: perhaps in a code fence, among words, or as a Python literal."""

import ast
import json
import re
import warnings
from contextlib import suppress
from itertools import islice
from typing import Any

from wakeline.core.json_values import JsonValueError, as_json
from wakeline.core.text import one_line

_FENCE = re.compile(r"```[\w-]*[ \t]*\r?\n(.*?)```", re.DOTALL)
_OPENING = re.compile(r"[{\[]")
_LIKE_JSON = re.compile(r'[{\[]\s*["{\[]')
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}\[\]]', re.DOTALL)
_MOST_OPENINGS = 50
_LONGEST_LITERAL_CHARACTERS = 1_000_000
_DECODER = json.JSONDecoder(strict=False)


def parse_loosely(text: str) -> Any:
    """Return the JSON value that the text holds. Raises JsonValueError if it holds none."""
    text = text.strip()
    with suppress(ValueError, RecursionError):
        return _DECODER.decode(text)
    fenced = _FENCE.search(text)
    candidates = [fenced[1].strip(), text] if fenced else [text]
    for candidate in candidates:
        with suppress(ValueError, RecursionError):
            return _DECODER.decode(candidate)
        # A literal is tried before the search for embedded JSON, which would find the [1] of {'a': [1]}.
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return _parse_python_literal(candidate)
        with suppress(ValueError):
            return _parse_embedded(candidate)
    if not text:
        raise JsonValueError("There is no text to read as JSON.")
    raise JsonValueError(f"This is not JSON: {one_line(text, 200)}")


def _parse_python_literal(text: str) -> Any:
    if len(text) >= _LONGEST_LITERAL_CHARACTERS:
        raise ValueError("too long to give to Python's parser")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        literal = ast.literal_eval(text)
    if isinstance(literal, tuple) and not text.startswith("("):
        raise ValueError("text such as 1,000 is not a pair")
    return as_json(literal)


def _parse_embedded(text: str) -> Any:
    """Return the first object or list within the text. Raises ValueError if there is none."""
    broken_until = 0
    for opening in islice(_OPENING.finditer(text), _MOST_OPENINGS):
        start = opening.start()
        if start < broken_until:
            continue  # A part of JSON that is broken or cut off must not pass for the whole.
        with suppress(ValueError, RecursionError):
            return _DECODER.raw_decode(text, start)[0]
        if _LIKE_JSON.match(text, start):
            broken_until = _end_of_brackets(text, start)
    raise ValueError("no embedded JSON")


def _end_of_brackets(text: str, start: int) -> int:
    """Return where the bracket at `start` is closed, or the end of the text if it never is."""
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        if token[0] in ("{", "["):
            depth += 1
        elif token[0] in ("}", "]"):
            depth -= 1
        if depth == 0:
            return token.end()
    return len(text)
