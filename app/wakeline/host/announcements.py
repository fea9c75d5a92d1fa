"""What the host has to tell the user outside any ledger."""

from collections import deque
from dataclasses import dataclass
from typing import Literal

Level = Literal["info", "warning"]

_MOST_KEPT = 200


@dataclass(frozen=True, slots=True)
class Announcement:
    text: str
    level: Level = "info"
    session_id: str = ""  # empty if it concerns the whole process


@dataclass(slots=True)
class _Kept:
    number: int
    announcement: Announcement
    was_shown: bool = False


class Backlog:
    """Keeps recent announcements for a front end, since many are made while their session is not yet on a screen."""

    def __init__(self) -> None:
        self.count = 0
        self._kept: deque[_Kept] = deque(maxlen=_MOST_KEPT)

    def add(self, announcement: Announcement) -> None:
        self.count += 1
        self._kept.append(_Kept(self.count, announcement))

    def take(self, session_id: str, since: int | None = None) -> list[Announcement]:
        """Give the session's announcements that no screen has shown yet.

        Where several screens show one session, each passes the `count` at its last look, and also gets all since.
        """
        taken = []
        for kept in self._kept:
            is_new = not kept.was_shown or (since is not None and kept.number > since)
            if kept.announcement.session_id == session_id and is_new:
                kept.was_shown = True
                taken.append(kept.announcement)
        return taken
