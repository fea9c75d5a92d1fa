"""Putting a call to the user's rules."""

from typing import Any

from wakeline.config.workspace.workspace import Workspace
from wakeline.core.values import Json
from wakeline.policy.rules import Rules
from wakeline.tools.builtin.read_file import READ_FILE
from wakeline.tools.tool import Tool


def rule_inputs(tool: Tool[Any], given: Json, workspace: Workspace) -> list[Json]:
    """The arguments as given and as meant: another name for one, a link or a `..` must not hide it from a rule."""
    forms = [given, normal := tool.normalise(given)]
    for name, value in normal.items():
        if name.endswith("path") and isinstance(value, str) and "\0" not in value:
            path = workspace.locate(value)
            forms += [normal | {name: workspace.name(path)}, normal | {name: str(path)}]
    return forms


def rule_against_reading(rules: Rules, workspace: Workspace, path: str) -> str:
    """Describe the rule that forbids reading the path. The text is empty if none does."""
    block = rules.check(READ_FILE.name, *rule_inputs(READ_FILE, {"file_path": path}, workspace))
    return str(block or "")
