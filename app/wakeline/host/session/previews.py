"""Making sure that what is carried out is what the user was shown."""

import os
from collections.abc import Mapping, Sequence

from wakeline.core import events as e
from wakeline.core.file_changes import ConflictChoice
from wakeline.core.state import REPLAY_THREAD
from wakeline.core.text import some_of
from wakeline.core.values import Delta
from wakeline.engine.rewind.plans import Plan
from wakeline.host.errors import StalePreviewError

_MOST_KEPT = 16

# These can come between a preview and its confirmation without changing what it would do. Any other event counts.
_INCIDENTAL = (
    e.ArtifactStored,
    e.ClockLagged,
    e.CommandReceived,
    e.GrantAdded,
    e.GrantRevoked,
    e.JobEnded,
    e.MemoryUpdated,
    e.ModelPrepared,
    e.NoticeShown,
    e.OutputKept,
    e.SessionRenamed,
    e.SettingsChanged,
    e.SnapshotDeleted,
    e.SnapshotSaved,
)


def position(session_id: str, records: Sequence[e.Record]) -> str:
    """Name the session and where its conversation stands, as SESSION:SEQ."""
    own_records = (record for record in reversed(records) if record.thread != REPLAY_THREAD)
    seq = next((record.seq for record in own_records if not isinstance(record.event, _INCIDENTAL)), 0)
    return f"{session_id}:{seq}"


def require_same_position(seen: str, now: str) -> None:
    if seen.partition(":")[0] != now.partition(":")[0]:
        raise StalePreviewError("what you were shown belongs to another session")
    if seen != now:
        raise StalePreviewError("the conversation has moved on since you were shown this")


def require_same_outcome(shown: Plan, fresh: Plan, choices: Mapping[str, ConflictChoice], *, files: bool) -> None:
    """Refuse unless both plans do the same, given these choices. A file that is left alone may change freely."""
    if _destination(shown) != _destination(fresh):
        raise StalePreviewError("it would no longer go back to where you were shown")
    if not files:
        return
    differing = {delta.shown for delta in _changes(shown, choices) ^ _changes(fresh, choices)}
    if differing:
        raise StalePreviewError(f"{some_of(sorted(differing))} changed after you were shown this")


def _destination(plan: Plan) -> tuple[str, int | None, int]:
    return plan.event.cause, plan.event.to, plan.event.reverses


def _changes(plan: Plan, choices: Mapping[str, ConflictChoice]) -> set[Delta]:
    chosen = (file.chosen(plan.choice_for(file, choices)) for file in plan.files)
    return {delta for delta in chosen if delta}


class Previews:
    """The plans that screens have lately shown for one session. A confirmation names its plan by a key."""

    def __init__(self) -> None:
        self._plans: dict[str, Plan] = {}

    def keep(self, plan: Plan) -> str:
        if len(self._plans) == _MOST_KEPT:
            del self._plans[next(iter(self._plans))]
        key = os.urandom(6).hex()
        self._plans[key] = plan
        return key

    def find(self, key: str) -> Plan:
        if key not in self._plans:
            raise StalePreviewError("what you were shown is out of date")
        return self._plans[key]
