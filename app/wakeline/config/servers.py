"""MCP servers as they are written in config.json and .mcp.json."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from wakeline.core.errors import UsageError

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_LONGEST_S = 86_400


@dataclass(frozen=True, slots=True)
class ServerSpec:
    name: str
    shown: str = ""  # its command or address as written, with no variable filled in
    command: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str = ""
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    sse: bool = False  # the transport that came before Streamable HTTP
    start_timeout_s: float = 30
    timeout_s: float = 300
    disabled: bool = False
    problem: str = ""  # why it cannot be started


def read_server(name: str, entry: Any) -> ServerSpec:
    try:
        return _read(name, entry)
    except UsageError as error:
        return ServerSpec(name, problem=str(error), disabled=isinstance(entry, dict) and entry.get("disabled") is True)


def _read(name: str, entry: Any) -> ServerSpec:
    if isinstance(entry, dict) and "url" not in entry:  # as other editors spell it
        entry = entry | {"url": entry.get("serverUrl") or entry.get("httpUrl")}
    if not isinstance(entry, dict) or bool(entry.get("command")) == bool(entry.get("url")):
        raise UsageError('It needs either a "command" or a "url".')
    command, arguments = entry.get("command") or [], entry.get("args") or []
    if not isinstance(arguments, list):
        raise UsageError('"args" must be a list.')
    if isinstance(command, str):
        command = (
            _words(command) if not arguments and not shutil.which(_text(command, "command")) else [command.strip()]
        )
    written = [*command, *arguments] if isinstance(command, list) else [command]
    words = [os.path.expanduser(_text(word, "args" if at else "command")) for at, word in enumerate(written)]  # noqa: PTH111
    url = _text(entry.get("url") or "", "url").strip()
    try:
        if url and (
            urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname or urlsplit(url).port == 0
        ):
            raise ValueError
    except ValueError:
        raise UsageError('"url" must be an address such as https://example.com/mcp.') from None
    headers = _table(entry, "headers")
    if not all(text.isascii() and text.isprintable() for pair in headers.items() for text in pair):
        raise UsageError("A header has characters that no header has.")
    return ServerSpec(
        name,
        re.sub(r"//[^/]*@|\?.*", lambda hidden: "//" * hidden[0].startswith("/"), entry["url"])
        if url
        else shlex.join(map(str, written)),
        tuple(words),
        _table(entry, "env"),
        os.path.expanduser(_text(entry.get("cwd") or "", "cwd")),  # noqa: PTH111
        url,
        {header: value.strip() for header, value in headers.items()},
        "sse" in (entry.get("type"), entry.get("transport")),
        _seconds(entry, "startupTimeout", 30),
        _seconds(entry, "timeout", 300),
        entry.get("disabled") is True or entry.get("enabled") is False,
    )


def _words(line: str) -> list[str]:
    """For a whole command line in "command"."""
    try:
        return shlex.split(line) or [line]
    except ValueError:
        return [line]


def _text(value: Any, place: str) -> str:
    def filled(match: re.Match[str]) -> str:
        if match[1] == "workspaceFolder":  # which is where it runs
            return "."
        if match[1] not in os.environ and match[2] is None:
            raise UsageError(f'"{place}" uses the variable {match[1]}, which is not set.')
        return os.environ.get(match[1]) or match[2] or ""

    if not isinstance(value, str | int | float) or "\0" in str(value):
        raise UsageError(f'"{place}" must hold only text.')
    return _VARIABLE.sub(filled, str(value).lower() if isinstance(value, bool) else str(value))


def _table(entry: dict[str, Any], place: str) -> dict[str, str]:
    if not isinstance(table := entry.get(place) or {}, dict):
        raise UsageError(f'"{place}" must be an object.')
    return {name: _text(value, place) for name, value in table.items()}


def _seconds(entry: dict[str, Any], place: str, usual: float) -> float:
    value = entry.get(place, usual)
    if type(value) not in (int, float) or not value > 0:
        raise UsageError(f'"{place}" must be a number of seconds.')
    return float(min(value, _LONGEST_S))
