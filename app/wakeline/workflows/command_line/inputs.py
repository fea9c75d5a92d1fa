"""A flow's input from the words of a command."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wakeline.config.files import parse_json, read_json
from wakeline.core.errors import UsageError
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.workflows.command_line.reserved_flags import refuse_if_ours
from wakeline.workflows.definition.pin_values import parsed_if_json

_WORDS = dict.fromkeys(("true", "yes", "y"), True) | dict.fromkeys(("false", "no", "n"), False)
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,2})?")


def converted(text: str) -> Any:
    """Only what JSON takes for a number becomes one, so 007 stays text."""
    word = text.strip().lower()
    if word in _WORDS or word in ("null", "none"):
        return _WORDS.get(word)
    return json.loads(word) if _NUMBER.fullmatch(word) else parsed_if_json(text)


def json_from(text: str | None, file: Path | None, flag: str) -> Any:
    """Of a pair of flags such as --input-json and --input-file. None if neither was given."""
    if text is not None and file:
        raise UsageError(f"Give --{flag}-json or --{flag}-file, not both.")
    return (
        read_json(file)
        if file
        else None
        if text is None
        else parse_json(text.encode(errors="replace"), f"--{flag}-json")
    )


def gather(whole: Any, params: Sequence[str], words: Sequence[str], pins: Sequence[str], advice: str = "") -> Json:
    """Later ones win: the JSON object, each `k=v` of --param, then `--k v`, `--k=v`, `k=v` and a bare `--k`.

    `advice` says where to set what one of our own flags would, if `words` holds one.
    """
    if not isinstance(whole, dict | None):
        raise UsageError("A flow's input must be a JSON object, with a key for each pin.")
    given, rest = dict(whole or {}), list(words)

    def put(name: str, text: str | None) -> None:
        name = name.replace("-", "_") if name not in pins and name.replace("-", "_") in pins else name
        given[name] = True if text is None else converted(text)

    for param in params:
        name, equals, value = param.partition("=")
        if not equals or not name.strip():
            raise UsageError(f"--param takes NAME=VALUE, not {one_line(param)!r}.")
        put(name.strip(), value)
    while rest:
        name, equals, value = (word := rest.pop(0)).removeprefix("--").partition("=")
        if not name or not (equals or word.startswith("--")):
            raise UsageError(
                f"{one_line(word)!r} is no input. Give NAME=VALUE or --NAME VALUE, in quotes if it has spaces."
            )
        if word.startswith("-"):
            refuse_if_ours(word.partition("=")[0], pins, advice)
        put(name, value if equals else rest.pop(0) if rest and not rest[0].startswith("--") else None)
    return given
