"""A flow's input from the words of a command."""

import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from wakeline.config.formats.json_files import parse_json, read_json
from wakeline.core.errors import UsageError
from wakeline.core.json_values import parsed_if_json
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.workflows.command_line.reserved_flags import refuse_if_ours

_KEYWORDS = {"true": True, "yes": True, "y": True, "false": False, "no": False, "n": False, "null": None, "none": None}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,2})?")


def read_json_flags(text: str | None, file: Path | None, flag: str) -> Any:
    """Read the JSON of a pair of flags such as --input-json and --input-file. Return None if neither was given."""
    if text is not None and file:
        raise UsageError(f"Give --{flag}-json or --{flag}-file, not both.")
    if file:
        return read_json(file)
    if text is None:
        return None
    return parse_json(text.encode(errors="replace"), f"--{flag}-json")


def gather_input(
    whole: Any, params: Sequence[str], words: Sequence[str], pins: Sequence[str], advice: str = ""
) -> Json:
    """Return a flow's input, from a `whole` JSON object, then each `k=v` of --param, then the other `words`.

    A later value wins. `advice` says where to set what one of our own flags would, if `words` holds one.
    """
    if not isinstance(whole, dict | None):
        raise UsageError("A flow's input must be a JSON object, with a key for each pin.")
    inputs = dict(whole or {})
    for name, value in (*map(_read_param, params), *_read_words(words, pins, advice)):
        inputs[_as_pin(name, pins)] = value
    return inputs


def _read_param(param: str) -> tuple[str, Any]:
    name, equals, text = param.partition("=")
    if not equals or not name.strip():
        raise UsageError(f"--param takes NAME=VALUE, not {one_line(param)!r}.")
    return name.strip(), _parse_value(text)


def _read_words(words: Sequence[str], pins: Sequence[str], advice: str) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each `--k v`, `--k=v` and `k=v`. A bare `--k` is true."""
    rest = deque(words)
    while rest:
        word = rest.popleft()
        name, equals, text = word.removeprefix("--").partition("=")
        if not name or not (equals or word.startswith("--")):
            raise UsageError(
                f"{one_line(word)!r} is no input. Give NAME=VALUE or --NAME VALUE, in quotes if it has spaces."
            )
        if word.startswith("-"):
            refuse_if_ours(word.partition("=")[0], pins, advice)
        if equals:
            yield name, _parse_value(text)
        elif rest and not rest[0].startswith("--"):
            yield name, _parse_value(rest.popleft())
        else:
            yield name, True


def _as_pin(name: str, pins: Sequence[str]) -> str:
    """Take `max-items` for the pin `max_items`, unless there is a pin of that very name."""
    with_underscores = name.replace("-", "_")
    return with_underscores if name not in pins and with_underscores in pins else name


def _parse_value(text: str) -> Any:
    word = text.strip().lower()
    if word in _KEYWORDS:
        return _KEYWORDS[word]
    if _NUMBER.fullmatch(word):  # Only what JSON takes for a number becomes one, so 007 stays text.
        return json.loads(word)
    return parsed_if_json(text)
