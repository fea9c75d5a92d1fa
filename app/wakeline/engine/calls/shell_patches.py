"""Recognising a patch that a model has sent as a shell command, as GPT models learn to."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from wakeline.core.values import ToolCall
from wakeline.tools.builtin.apply_patch import APPLY_PATCH
from wakeline.tools.builtin.execute_command import EXECUTE_COMMAND
from wakeline.tools.tool import Tool

_PATCH_COMMAND = re.compile(
    r"""\s*(?:cd[ \t]+(?P<folder>(?:[\w./@+-]|\\ )+|'[^']+'|"[^"$`\\]+")[ \t]*(?:&&|;|\n)\s*)?"""
    r"""(?:(?P<patch>apply_?patch[ \t]*(?:<<|['"]).*)"""
    r"""|cat[ \t]*(?P<opening><<[^|\n]+)\|[ \t]*apply_?patch(?P<rest>\s.*))""",
    re.DOTALL,
)
_SHELL_OPTIONS = ("-c", "-lc")


def as_meant(call: ToolCall, tools: Mapping[str, Tool[Any]]) -> ToolCall:
    """Return a command that only applies a patch as a call of that tool, and any other call as it is."""
    if call.name != EXECUTE_COMMAND.name or APPLY_PATCH.name not in tools:
        return call
    arguments = EXECUTE_COMMAND.normalise(call.arguments)
    match = _PATCH_COMMAND.fullmatch(_as_line(arguments.get("command")))
    if not match:
        return call
    outer_folder = arguments.get("working_directory") or arguments.get("workdir") or "."
    [inner_folder] = shlex.split(match["folder"] or ".")
    folder = str(PurePath(str(outer_folder), inner_folder))
    where = {} if folder == "." else {"working_directory": folder}
    patch = match["patch"] or f"apply_patch {match['opening']}{match['rest']}"
    return replace(call, name=APPLY_PATCH.name, arguments={"patch": patch, **where})


def _as_line(command: Any) -> str:
    """Return a command as one text. Codex's shell tool took a list of words."""
    match command:
        case str():
            return command
        case [str(), str(option), str(line)] if option in _SHELL_OPTIONS:
            return line
        case [str(program), str(patch)]:
            return f"{program} {shlex.quote(patch)}"
    return ""
