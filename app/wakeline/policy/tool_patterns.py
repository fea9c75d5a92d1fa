"""Which tools a name in a rule or a hook stands for, however it is spelt and whichever assistant it comes from."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import lru_cache

from wakeline.core.tool_names import as_wire_name, is_mcp
from wakeline.core.values import Json

# Each of our tools, with what abstract, Claude Code, Codex, Gemini CLI, opencode and Cursor call it.
OTHER_NAMES = {
    "list_files": ("LS", "Glob", "list", "list_dir", "list_directory"),
    "search_files": ("Grep", "grep_files", "grep_search", "search_file_content"),
    "read_file": ("Read", "NotebookRead", "read_many_files"),
    "write_file": ("Write", "edit_source", "apply_patch", "patch"),
    "edit_file": ("Edit", "MultiEdit", "NotebookEdit", "replace", "edit_source", "apply_patch", "patch"),
    "execute_command": (
        *("Bash", "shell", "run_code", "local_shell", "shell_command", "exec_command"),
        *("run_shell_command", "run_terminal_cmd"),
    ),
    "check_job": ("BashOutput", "KillShell"),
    "execute_python": ("run_code",),
    "web_search": ("google_web_search",),
    "fetch_url": ("WebFetch",),
    "ask_user": ("AskUserQuestion",),
    "update_plan": ("TodoWrite", "write_todos"),
    "use_skill": ("Skill",),
    "delegate": ("Task", "Agent"),
    "recall_memory": (),
    "update_memory": ("save_memory",),
    "list_models": (),  # This and the next are called only by a flow's nodes.
    "model_residency": (),
}
_ABSTRACTS = ("run_code", "edit_source")  # A prefix such as `run_*` covers these, and no other assistant's names.
# For each of our tools, what Claude Code calls its arguments. Gemini CLI's names are the same where both have the tool.
_THEIR_ARGUMENTS = {
    "edit_file": {"pattern": "old_string", "replacement": "new_string"},
    "list_files": {"directory_path": "path"},
    "search_files": {"file_pattern": "glob"},
    "execute_command": {"background": "run_in_background"},
}
_SEPARATOR = re.compile(r"[-_. ]")
_NEXT_WORD = re.compile(r"(?<=[a-z])(?=[A-Z])")


@lru_cache(maxsize=4096)
def names_tool(pattern: str, tool: str) -> bool:
    """An MCP tool is given as mcp::SERVER::TOOL. A whole name with no server in it covers any server's tool."""
    if "*" not in pattern and not is_mcp(pattern) and is_mcp(tool):
        tool = tool.rpartition("::")[2]
    others = OTHER_NAMES.get(tool, ())
    if _is_among(pattern, (tool, as_wire_name(tool), *others)) or _is_among(pattern.removesuffix("*"), others):
        return True
    names = (tool, as_wire_name(tool), *(name for name in others if name in _ABSTRACTS))
    patterns = {spelling for each in (pattern, as_wire_name(pattern.lower())) for spelling in _spellings(each)}
    return any(fnmatchcase(spelling, each) for name in names for spelling in _spellings(name) for each in patterns)


def our_tools(pattern: str) -> list[str]:
    return [tool for tool in OTHER_NAMES if names_tool(pattern, tool)]


def can_match(pattern: str, mcp_tools: Iterable[str] = (), unlisted_servers: Iterable[str] = ()) -> bool:
    """Tell whether it covers a tool of ours or one of these, or may cover one of a server whose tools are not known."""
    if our_tools(pattern) or any(names_tool(pattern, tool) for tool in mcp_tools):
        return True
    if "*" not in pattern and not is_mcp(pattern.lower()):
        return bool(list(unlisted_servers))
    start = _bare(as_wire_name(pattern.lower()).partition("*")[0])
    prefixes = (_bare(as_wire_name(f"mcp::{server}").removesuffix("*")) for server in unlisted_servers)
    return any(start.startswith(prefix) or ("*" in pattern and prefix.startswith(start)) for prefix in prefixes)


def misspelt_tool(pattern: str) -> str | None:
    """Give the tool of ours that a name was probably meant for, if it covers none."""
    if our_tools(pattern) or is_mcp(pattern.lower()) or pattern.startswith("*"):
        return None
    if covered := our_tools(pattern.partition("(")[0]):  # Claude Code writes Bash(git push:*).
        return covered[0]
    tools = {_bare(tool): tool for tool in OTHER_NAMES}
    near = get_close_matches(_bare(pattern), tools, n=1, cutoff=0.88)
    return tools[near[0]] if near else None


def with_their_names(tool: str, arguments: Json) -> Json:
    """Give a call's arguments as a rule or a hook that was written for another assistant expects them."""
    theirs = _THEIR_ARGUMENTS.get(tool, {})
    return {theirs.get(name, name): value for name, value in arguments.items()}


def facts_for_hook(patterns: Iterable[str], tool: str, arguments: Json) -> Json:
    """Give the fields that other assistants' hooks read, with the tool called what this hook calls it."""
    others = OTHER_NAMES.get(tool, ())
    name = next((each for pattern in patterns for each in others if _is_among(pattern, [each])), as_wire_name(tool))
    return {"tool_name": name, "tool_input": arguments | with_their_names(tool, arguments)}


def _bare(name: str) -> str:
    return _SEPARATOR.sub("", name.lower())


def _is_among(name: str, names: Iterable[str]) -> bool:
    return _bare(name) in map(_bare, names)


def _spellings(name: str) -> set[str]:
    """Separators are kept for a pattern with `*`, so that `mcp__git__*` does not cover a server called github."""
    return {_SEPARATOR.sub("_", each).lower() for each in (name, _NEXT_WORD.sub("_", name))}
