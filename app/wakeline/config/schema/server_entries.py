"""Reading an MCP server as it is written in config.json or .mcp.json."""

import os
import re
import shlex
import shutil
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, Field

from wakeline.config.formats.urls import is_http_address
from wakeline.config.schema.servers import ServerSpec
from wakeline.config.schema.validation import Model, Switch, Text, amount, closest_name, must_be, validate_model
from wakeline.core.errors import UsageError

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_LONGEST_S = 86_400


def _as_text(value: Any) -> Any:
    """Take a number or a boolean as text, since people write a port or a switch without quotes."""
    return str(value).lower() if isinstance(value, int | float) else value


_Word = Annotated[str, Field(pattern=r"^[^\x00]*$"), BeforeValidator(_as_text), must_be("text", lambda value: value)]
_Seconds = Annotated[float, Field(gt=0), must_be("a number of seconds", amount)]


class ServerEntry(Model):
    """An MCP server: a command to start, or an address. ${NAME} is filled in from the environment."""

    command: Annotated[_Word | list[_Word], must_be("text, or a list of words")] = Field(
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


def read_server(name: str, data: Any) -> ServerSpec:
    """Read one server's entry. If it is wrong, the server has a `problem` and is never started."""
    disabled = isinstance(data, dict) and data.get("disabled") is True
    try:
        entry = validate_model(ServerEntry, data, "Its entry")
        disabled = entry.disabled or not entry.enabled
        return _make_spec(name, entry, disabled=disabled)
    except UsageError as error:
        return ServerSpec(name, problem=str(error), disabled=disabled)


def _make_spec(name: str, entry: ServerEntry, *, disabled: bool) -> ServerSpec:
    for unknown in entry.model_extra or ():
        # Other programs have disabledTools and the like, which say nothing of the server as a whole.
        if "tool" not in unknown.lower() and (meant := closest_name(unknown, ["disabled", "enabled"])):
            raise UsageError(f'Its entry has "{unknown}". Did you mean "{meant}"?')
    if (entry.command and entry.url) or not (entry.command or entry.url):
        raise UsageError('It needs either a "command" or a "url".')
    written = [*_program(entry), *entry.args]
    words = [_fill_variables(word, "command" if index == 0 else "args") for index, word in enumerate(written)]
    headers = {header: _fill_variables(value, "headers").strip() for header, value in entry.headers.items()}
    if not all(text.isascii() and text.isprintable() for pair in headers.items() for text in pair):
        raise UsageError("A header has characters that no header has.")
    return ServerSpec(
        name=name,
        shown=_without_secrets(entry.url.strip()) if entry.url else shlex.join(written),
        command=tuple(map(os.path.expanduser, words)),
        env={variable: _fill_variables(value, "env") for variable, value in entry.env.items()},
        cwd=os.path.expanduser(_fill_variables(entry.cwd, "cwd")),  # noqa: PTH111
        url=_read_url(entry.url) if entry.url else "",
        headers=headers,
        sse=entry.type.lower() == "sse",
        start_timeout_s=min(entry.startup_timeout, _LONGEST_S),
        timeout_s=min(entry.timeout, _LONGEST_S),
        disabled=disabled,
    )


def _program(entry: ServerEntry) -> list[str]:
    """Return the words of "command", which may be a whole command line."""
    if isinstance(entry.command, list):
        return entry.command
    if not entry.command:
        return []
    if entry.args or shutil.which(_fill_variables(entry.command, "command")):
        return [entry.command]
    try:
        return shlex.split(entry.command)
    except ValueError:
        return [entry.command]


def _read_url(written: str) -> str:
    url = _fill_variables(written, "url").strip()
    if not is_http_address(url):
        raise UsageError('"url" must be an address such as https://example.com/mcp.')
    return url


def _without_secrets(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url).partition("?")[0]


def _fill_variables(text: str, field_name: str) -> str:
    """Replace each ${NAME} or ${NAME:-default} by its value. `field_name` is for the error if one is not set."""

    def value(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name == "workspaceFolder":  # The server runs there.
            return "."
        if name not in os.environ and default is None:
            raise UsageError(f'"{field_name}" uses the variable {name}, which is not set.')
        return os.environ.get(name) or default or ""

    return _VARIABLE.sub(value, text)
