"""Recognising the files that a change has moved, whose old errors are not new."""

from collections.abc import Sequence
from dataclasses import replace

from wakeline.tools.diagnostics.diagnostic import Edit, lines_of

_LEAST_SHARE_KEPT = 0.5


def follow_moves(edits: Sequence[Edit]) -> list[Edit]:
    """Give each new file the text that it had in its old place, if it has most of the lines of a deleted one."""
    deleted = [edit for edit in edits if edit.after is None]
    return [_with_its_origin(edit, deleted) if edit.before is None else edit for edit in edits]


def _with_its_origin(created: Edit, deleted: Sequence[Edit]) -> Edit:
    candidates = [edit for edit in deleted if edit.path.suffix == created.path.suffix]
    origin = max(candidates, key=lambda edit: _share_kept(edit, created), default=None)
    if not origin or _share_kept(origin, created) < _LEAST_SHARE_KEPT:
        return created
    return replace(created, before=origin.before, changed_folder=origin.path.parent != created.path.parent)


def _share_kept(deleted: Edit, created: Edit) -> float:
    old_lines = set(filter(None, lines_of(deleted.before or "")))
    kept = old_lines.intersection(lines_of(created.after or ""))
    return len(kept) / len(old_lines) if old_lines else 0
