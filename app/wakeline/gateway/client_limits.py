"""Keeping clients to the workspace that the gateway was started in."""

import os
import re
from pathlib import Path

from wakeline.config.workspace import Workspace
from wakeline.core.errors import ToolError
from wakeline.core.text import one_line
from wakeline.gateway.http import RefusalError
from wakeline.host.session.mentions import dropped_files, find_mentions, split_range
from wakeline.host.slash.command import words_of
from wakeline.host.slash.registry import parse

# Each command that reaches beyond the workspace or the browser, with the arguments with which it does not.
_AT_THE_TERMINAL = {
    **dict.fromkeys(("quit", "web", "login", "logout", "workspaces", "mouse", "settings", "setup"), "(?!)"),
    "whitelist": "",
    "blacklist": "(?!reset$).*",
    "sandbox": "on",
    "executor": "|status|list",
    "mcp": "|list|(sync|tools|log|enable|disable)( .*)?",
}
_NAMING_FILES = ("flow", "agent")


def is_for_terminals(name: str) -> bool:
    return _AT_THE_TERMINAL.get(name) == "(?!)"


def _outside(text: str) -> RefusalError:
    return RefusalError(403, f"{one_line(text)} is outside the workspace, which a gateway's client cannot leave.")


def inside(workspace: Workspace, text: str) -> Path:
    """For a file or folder that is to be shown."""
    try:
        path = workspace.resolve(text)
    except ToolError:
        raise _outside(text) from None
    if workspace.may_hold_secrets(path):
        raise RefusalError(403, f"Files like {one_line(text)} usually hold secrets, so they are not served.")
    return path


def _check_paths(workspace: Workspace, texts: list[str]) -> None:
    for text in texts:
        if "\0" not in text and not workspace.contains(path := workspace.locate(text)) and os.path.lexists(path):
            raise _outside(text)


def check_mentions(workspace: Workspace, text: str) -> None:
    named = [*dropped_files(text), *(each for mention in find_mentions(text) for each in mention.spellings)]
    _check_paths(workspace, [*named, *(split_range(each)[0] for each in named)])


def check_typed(workspace: Workspace, text: str) -> None:
    name, arguments = parse(text)
    saves = name == "logs" and "--save" in words_of(arguments)
    if saves or not re.fullmatch(_AT_THE_TERMINAL.get(name, ".*"), arguments, re.DOTALL):
        raise RefusalError(403, f"{one_line(text.strip(), 60)} works only in the terminal.")
    if name in _NAMING_FILES:
        words = [arguments.strip("'\""), *words_of(arguments)]
        values = [word.partition("=")[2] if word.startswith("--") else word for word in words]
        _check_paths(workspace, [re.sub(r"(?<=\.flow):.*", "", each) for each in values if each])
    check_mentions(workspace, text)
    check_mentions(workspace, arguments)
