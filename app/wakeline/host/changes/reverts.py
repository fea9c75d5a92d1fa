"""Working out what /revert would take back. This reads the disk."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wakeline.config.environment import expand_user
from wakeline.core.errors import UsageError
from wakeline.core.fuzzy import best_matches
from wakeline.core.text import one_line
from wakeline.engine.changes.hunks import key_of
from wakeline.engine.changes.revert import plan_revert
from wakeline.engine.changes.standing import FileChange
from wakeline.engine.rewind.only_copies import possible_only_copies
from wakeline.engine.rewind.plans import ONLY_COPY, Plan
from wakeline.host.changes.spans import find_span
from wakeline.host.errors import StalePreviewError
from wakeline.host.session.session import Session


@dataclass(frozen=True, slots=True, kw_only=True)
class RevertRequest:
    names: Sequence[str]  # These are files or folders, as the user typed them.
    span: str
    hunk: int = 0  # With 0, all of each file's change is meant.
    shown_key: str = ""  # The key of the file's change as a screen showed it.


def plan_for(session: Session, request: RevertRequest) -> Plan:
    span = find_span(session, request.span)
    changes = span.changes(session)
    chosen = {
        change.path: change for name in _names(request, changes, session) for change in _named(name, changes, session)
    }
    if request.shown_key and [key_of(change) for change in chosen.values()] != [request.shown_key]:
        raise StalePreviewError("the file changed after you were shown this")
    if request.hunk and len(chosen) > 1:
        raise UsageError("--hunk takes one file.")
    doubts = dict.fromkeys(possible_only_copies(span.records), ONLY_COPY)
    return plan_revert(
        session.runtime, list(chosen.values()), hunk=request.hunk, made_folders=span.made_folders, doubts=doubts
    )


def _names(request: RevertRequest, changes: list[FileChange], session: Session) -> Sequence[str]:
    """Return the names that were typed. A name with spaces in it needs no quotes."""
    joined = " ".join(request.names)
    return [joined] if _matching(joined, changes, session) else request.names


def _named(name: str, changes: list[FileChange], session: Session) -> list[FileChange]:
    if matching := _matching(name, changes, session) or _matching(name.removeprefix("@"), changes, session):
        return matching
    similar = best_matches(name, changes, lambda change: change.delta.shown)
    advice = f"Did you mean {similar[0].delta.shown}?" if similar else "/diff session shows what stands."
    raise UsageError(session.journal.secrets.mask(f"No change of this session's stands in {one_line(name)}. {advice}"))


def _matching(name: str, changes: list[FileChange], session: Session) -> list[FileChange]:
    workspace = session.runtime.workspace
    place = Path(os.path.normpath(workspace.root / expand_user(name)))

    def lying_in(folder: Path) -> list[FileChange]:
        return [
            change for change in changes if any((workspace.root / path).is_relative_to(folder) for path in change.paths)
        ]

    # Only if nothing has the name itself is a link followed, or a mount's name read.
    return (lying_in(place) or lying_in(workspace.locate(name))) if name else []
