"""Reading an MCP server as it is written in config.json or .mcp.json."""

import os
import re
import shlex
import shutil
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AliasChoices, BeforeValidator, Field

from wakeline.config.servers import ServerSpec
from wakeline.config.validation import Model, Switch, Text, amount, kind, meant_by, validated
from wakeline.core.errors import UsageError

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_LONGEST_S = 86_400


def _as_text(value: Any) -> Any:
    """People write a port or a switch without quotes."""
    return str(value).lower() if isinstance(value, int | float) else value


_Word = Annotated[str, Field(pattern=r"^[^\x00]*$"), BeforeValidator(_as_text), kind("text", lambda value: value)]
_Seconds = Annotated[float, Field(gt=0), kind("a number of seconds", amount)]


class ServerEntry(Model):
    """An MCP server: a command to start, or an address. ${NAME} is filled in from the environment."""

    command: Annotated[_Word | list[_Word], kind("text, or a list of words")] = Field(
        default="", description="The program to start."
    )
    args: list[_Word] = Field(default=[], description="Its arguments.")
    env: dict[str, _Word] = Field(default={}, repr=False, description="Its variables.")
    cwd: _Word = Field(default="", description="Where it runs. By default that is the workspace.")
    url: _Word = Field(
        default="",
        validation_alias=AliasChoices("url", "serverUrl", "httpUrl"),  # as other editors spell it
        description="The address of a server that is already running.",
    )
    headers: dict[str, _Word] = Field(default={}, repr=False, description="Sent with each request to that address.")
    type: Text = Field(
        default="",
        validation_alias=AliasChoices("type", "transport"),
        description="sse for the transport that came before Streamable HTTP.",
    )
    startup_timeout: _Seconds = Field(default=30, description="The seconds that it may take to start.")
    timeout: _Seconds = Field(default=300, description="The seconds that one call may take.")
    disabled: Switch = Field(default=False, description="Whether it is switched off.")
    enabled: Switch = Field(default=True, description="The opposite of disabled.")


def read_server(name: str, given: Any) -> ServerSpec:
    """An entry that is wrong gives a server with a `problem`, which is never started."""
    disabled = isinstance(given, dict) and given.get("disabled") is True
    try:
        entry = validated(ServerEntry, given, "Its entry")
        disabled = entry.disabled or not entry.enabled
        return _spec(name, entry, disabled=disabled)
    except UsageError as error:
        return ServerSpec(name, problem=str(error), disabled=disabled)


def _spec(name: str, entry: ServerEntry, *, disabled: bool) -> ServerSpec:
    for unknown in entry.model_extra or ():
        # Other programs have disabledTools and the like, which say nothing of the server as a whole.
        if "tool" not in unknown.lower() and (meant := meant_by(unknown, ["disabled", "enabled"])):
            raise UsageError(f'Its entry has "{unknown}". Did you mean "{meant}"?')
    if bool(entry.command) == bool(entry.url):
        raise UsageError('It needs either a "command" or a "url".')
    written = [*_program(entry), *entry.args]
    words = [_filled(word, "args" if number else "command") for number, word in enumerate(written)]
    headers = {header: _filled(value, "headers").strip() for header, value in entry.headers.items()}
    if not all(text.isascii() and text.isprintable() for pair in headers.items() for text in pair):
        raise UsageError("A header has characters that no header has.")
    return ServerSpec(
        name=name,
        shown=_without_secrets(entry.url.strip()) if entry.url else shlex.join(written),
        command=tuple(map(os.path.expanduser, words)),
        env={variable: _filled(value, "env") for variable, value in entry.env.items()},
        cwd=os.path.expanduser(_filled(entry.cwd, "cwd")),  # noqa: PTH111
        url=_address(entry.url) if entry.url else "",
        headers=headers,
        sse=entry.type.lower() == "sse",
        start_timeout_s=min(entry.startup_timeout, _LONGEST_S),
        timeout_s=min(entry.timeout, _LONGEST_S),
        disabled=disabled,
    )


def _program(entry: ServerEntry) -> list[str]:
    """Give the words of "command", which may be a whole command line."""
    if isinstance(entry.command, list):
        return entry.command
    if not entry.command:
        return []
    if entry.args or shutil.which(_filled(entry.command, "command")):
        return [entry.command]
    try:
        return shlex.split(entry.command)
    except ValueError:
        return [entry.command]


def _address(written: str) -> str:
    url = _filled(written, "url").strip()
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UsageError('"url" must be an address such as https://example.com/mcp.')
    return url


def _without_secrets(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url).partition("?")[0]


def _filled(text: str, place: str) -> str:
    def value(match: re.Match[str]) -> str:
        if match[1] == "workspaceFolder":  # which is where it runs
            return "."
        if match[1] not in os.environ and match[2] is None:
            raise UsageError(f'"{place}" uses the variable {match[1]}, which is not set.')
        return os.environ.get(match[1]) or match[2] or ""

    return _VARIABLE.sub(value, text)
