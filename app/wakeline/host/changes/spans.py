"""What the agent changed in a turn or in the whole session. These read the disk, so call them from a thread."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from itertools import takewhile

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.text import count
from wakeline.core.timeline import points, trails, trails_by_present_path
from wakeline.core.values import Delta
from wakeline.core.versions import kind
from wakeline.engine.changes.standing import FileChange, standing_changes
from wakeline.host.session.session import Session
from wakeline.host.slash.arguments import parse_number

SESSION = "session"


@dataclass(frozen=True, slots=True)
class Span:
    records: list[e.Record]
    trails: dict[str, list[Delta]]
    _: KW_ONLY
    reverts: dict[str, list[Delta]]  # The trails of those that followed, if they are not in `trails`.
    is_past: bool  # Later turns have followed. It is shown as it ended, and not as the files now are.

    def changes(self, session: Session, wanted: Callable[[str], bool] | None = None) -> list[FileChange]:
        """Return what stands of the changes, to every file or to those whose present or earlier path is wanted."""

        def version_at_end(path: str) -> str:
            return self.trails[path][-1].after

        version_of = version_at_end if self.is_past else session.runtime.services.checkpoints.version_of
        return standing_changes(self.trails, version_of, session.journal.blobs, reverts=self.reverts, wanted=wanted)

    @property
    def made_folders(self) -> dict[str, str]:
        """The version of each folder that the agent made."""
        made = {path: trail[-1].after for path, trail in self.trails.items() if not trail[0].before}
        return {path: version for path, version in made.items() if kind(version) == "folder"}


def find_span(session: Session, name: str) -> Span:
    """`name` is as /diff takes it."""
    records = [session.journal.unsealed(record) for record in list(session.journal.records)]
    if name == SESSION:
        return Span(records, trails_by_present_path(records), reverts={}, is_past=False)
    starts = [point.record.seq for point in points(records) if point.begins_turn]
    start = _start_of_turn(starts, name)
    later = (record for record in records if start and record.seq > start)
    turn = list(takewhile(lambda record: not isinstance(record.event, e.MessageSent), later))

    # A revert is not counted among the turn's changes, since it may be of another turn's.
    reverts = _ends_of_reverts(turn)
    own = [record for record in turn if record.seq not in reverts]
    last_change = max((record.seq for record in own if isinstance(record.event, e.FilesChanged)), default=0)
    is_past = bool(start) and start != starts[-1]
    since = [] if is_past else [record for record in turn if record.seq in reverts and record.seq > last_change]
    return Span(own, trails_by_present_path(own), reverts=trails(since), is_past=is_past)


def _ends_of_reverts(records: list[e.Record]) -> set[int]:
    """Return the seq at which each revert finished, and each redo of one."""
    reverts = set()
    ends = set()
    for record in records:
        event = record.event
        if isinstance(event, e.Rewound) and event.cause == "revert":
            reverts.add(record.seq)
        elif isinstance(event, e.RewindFinished) and (event.rewind in reverts or event.reverses in reverts):
            ends.add(record.seq)
    return ends


def _start_of_turn(starts: list[int], name: str) -> int | None:
    """Return the seq at which a turn starts: the last, the one with that number, or the one at #SEQ."""
    if name in ("", "turn"):
        return starts[-1] if starts else None
    for seq in starts:
        if name == f"#{seq}":
            return seq
    if not name.isdecimal():
        raise UsageError("Use /diff, /diff session, or /diff N, where N counts your messages from 1.")
    number = parse_number(name)
    if number > len(starts):
        raise UsageError(f"This conversation has only {count(len(starts), 'turn')}.")
    return starts[number - 1]
