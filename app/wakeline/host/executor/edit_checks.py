"""The built-in checks for an executor's edits. Its client cannot see these files, so the result tells of them."""

from collections.abc import Sequence
from pathlib import Path

from wakeline.config.workspace.workspace import Workspace
from wakeline.core.secrets import Secrets
from wakeline.tools.diagnostics.builtin.checks import can_check, new_errors
from wakeline.tools.diagnostics.diagnostic import Edit, read_text
from wakeline.tools.diagnostics.moves import follow_moves
from wakeline.tools.diagnostics.report import describe_errors


def texts_before(paths: Sequence[Path]) -> dict[Path, str | None]:
    """Read the files that can be checked. One that does not exist yet has None."""
    texts = {path: read_text(path) for path in paths if can_check(path)}
    return {path: text for path, text in texts.items() if text is not None or not path.exists()}


def describe_new_errors(before: dict[Path, str | None], workspace: Workspace, secrets: Secrets) -> str:
    edits = follow_moves([Edit(path, text, read_text(path)) for path, text in before.items()])
    errors = [error for edit in edits for error in new_errors(edit)]
    if not errors:
        return ""
    texts = {edit.path: edit.after or "" for edit in edits}
    return describe_errors(errors, texts=texts, workspace=workspace, secrets=secrets)
