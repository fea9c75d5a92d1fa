"""Events about the session as a whole: its name, its folder, its settings and the health of its ledger."""

from dataclasses import dataclass
from typing import Literal

from wakeline.core.events.base import Event
from wakeline.core.values import KeptModes, Settings


@dataclass(frozen=True, slots=True)
class SessionStarted(Event):
    """A new session began."""

    session_id: str
    workspace: str
    wakeline: str  # The version of wakeline that began it.


@dataclass(frozen=True, slots=True)
class SessionForked(Event):
    """This session was forked from another. The records before this one are copies of the other's."""

    parent: str  # The other session's id.


@dataclass(frozen=True, slots=True)
class SessionRenamed(Event):
    """The session was given a name."""

    name: str


@dataclass(frozen=True, slots=True)
class WorkspaceMoved(Event):
    """The session's workspace is now another folder."""

    workspace: str


@dataclass(frozen=True, slots=True)
class SettingsChanged(Event):
    """The session's settings were replaced by these."""

    settings: Settings
    kept: KeptModes | None = None  # The modes that later runs start with. None leaves them as they were.
    changed: tuple[str, ...] = ()  # The fields that differ from before, unless these are the session's first settings.


@dataclass(frozen=True, slots=True)
class RecordsLost(Event):
    """Some records were found to be damaged or missing when the ledger was opened."""

    seqs: tuple[int, ...]
    text: str  # What the user is told of it.
    torn_end: bool = False  # The last of `seqs` was still being written when the process ended.

    @property
    def damaged_seqs(self) -> tuple[int, ...]:
        """Return the seqs without that of a torn end, which never reached the disk and so was never acted on."""
        return self.seqs[:-1] if self.torn_end else self.seqs


@dataclass(frozen=True, slots=True)
class ClockLagged(Event):
    """The clock was behind other sessions' records, so time alone would not make this session the newest."""

    place: str  # The time at which this session counts as last used.


@dataclass(frozen=True, slots=True)
class NoticeShown(Event):
    """The user was shown a notice. The model does not see it."""

    text: str
    level: Literal["info", "warning"] = "info"
