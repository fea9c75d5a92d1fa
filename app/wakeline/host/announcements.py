"""What the host has to tell the user outside any ledger."""

from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Literal

Level = Literal["info", "warning"]

_MOST_KEPT = 200


@dataclass(frozen=True, slots=True)
class Announcement:
    text: str
    level: Level = "info"
    session_id: str = ""  # empty if it concerns the whole process


@dataclass(slots=True)
class _Entry:
    number: int
    announcement: Announcement
    shown_by: set[Hashable] = field(default_factory=set)


class Backlog:
    """Keeps recent announcements for a front end, since many are made while their session is not yet on a screen."""

    def __init__(self) -> None:
        self.count = 0
        self._entries: deque[_Entry] = deque(maxlen=_MOST_KEPT)

    def add(self, announcement: Announcement) -> None:
        self.count += 1
        self._entries.append(_Entry(self.count, announcement))

    def take(self, session_id: str, front_end: Hashable, *, since: int) -> list[Announcement]:
        """Return the session's announcements that the front end has not shown yet.

        It may show one session on several screens. Each passes the `count` at its last look, and also gets all since.
        """
        taken = []
        for entry in self._entries:
            is_new = front_end not in entry.shown_by or entry.number > since
            if entry.announcement.session_id == session_id and is_new:
                entry.shown_by.add(front_end)
                taken.append(entry.announcement)
        return taken


class Announcer:
    def __init__(self) -> None:
        self.listeners: list[Callable[[Announcement], object]] = []
        self.backlog = Backlog()
        self._warned: set[Announcement] = set()

    def tell(self, text: str, level: Level = "info", *, about: str = "") -> None:
        """`about` is the id of the session that it concerns. Without one it concerns the whole process."""
        announcement = Announcement(text, level, about)
        self.backlog.add(announcement)
        for listener in tuple(self.listeners):
            listener(announcement)

    def warn(self, *texts: str | None, about: str = "") -> None:
        """Give each warning once to that session, or once to the process, however often its cause is met."""
        for text in filter(None, texts):
            warning = Announcement(text, "warning", about)
            if warning not in self._warned:
                self._warned.add(warning)
                self.tell(text, "warning", about=about)
