"""Tracebacks go to a file beside the sessions, never to the screen."""

import fcntl
import logging
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path

from wakeline.config.config import load_config
from wakeline.config.secrets.known_secrets import secrets_of
from wakeline.core.secrets import Secrets

LOG = "wakeline.log"

OpenSessions = Callable[[], Mapping[str, Secrets]]  # by id

_ENTRY_START = re.compile(r"^(?=\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} \d+ )", re.MULTILINE)
_SESSIONS = re.compile(r"(?:\S+ ){3}\[([^\]]*)\] ")  # The ids follow the date, the time and the process id.
_SHORTEST_QUOTE = 8  # A shorter line of a prompt could be in an entry by chance.


class _MaskedFile(logging.Handler):
    """Each entry names the sessions that its process had open, so that it can be deleted with them."""

    def __init__(self, folder: Path | None, open_sessions: OpenSessions) -> None:
        super().__init__(logging.WARNING)
        self._folder = folder
        self._open_sessions = open_sessions
        self.setFormatter(logging.Formatter("%(asctime)s %(process)d [%(sessions)s] %(name)s: %(message)s"))

    def emit(self, record: logging.LogRecord) -> None:
        if not self._folder:
            return
        sessions = self._open_sessions()
        record.sessions = " ".join(sessions)
        text = self.format(record)
        for secrets in (secrets_of(load_config()), *sessions.values()):
            text = secrets.mask(text)
        with suppress(OSError), (self._folder / LOG).open("a", encoding="utf-8", errors="replace") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(text + "\n")


def log_to(folder: Path | None, open_sessions: OpenSessions = dict) -> Callable[[], None]:
    """Start logging warnings to a file in that folder. Return the function that stops it."""
    handler = _MaskedFile(folder, open_sessions)
    logging.getLogger().addHandler(handler)
    return lambda: logging.getLogger().removeHandler(handler)


def forget_log_entries(folder: Path, session_id: str, prompts: Collection[str]) -> None:
    """Remove the entries that were written for this session alone, and any that name it or quote its prompts."""
    lines = {line.strip() for prompt in prompts for line in prompt.splitlines()}
    traces = {session_id, *(line for line in lines if len(line) >= _SHORTEST_QUOTE)}

    def redact(entry: str) -> str:
        """Return the entry without the session's id, or "" if all of it must go."""
        if session_ids := _SESSIONS.match(entry):
            others = [other for other in session_ids[1].split() if other != session_id]
            if session_ids[1] and not others:
                return ""
            entry = entry[: session_ids.start(1)] + " ".join(others) + entry[session_ids.end(1) :]
        return "" if any(trace in entry for trace in traces) else entry

    with suppress(FileNotFoundError), (folder / LOG).open("r+", encoding="utf-8", errors="replace") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # It is changed in place, since other processes may have it open.
        text = "".join(map(redact, _ENTRY_START.split(file.read())))
        file.seek(0)
        file.write(text)
        file.truncate()
