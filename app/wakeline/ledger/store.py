"""Where sessions are kept: a state file, and the folder beside it."""

import glob
import logging
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from wakeline.config import environment
from wakeline.config.disk.private_files import write_private
from wakeline.config.environment import expand_user
from wakeline.core.codec import line_of
from wakeline.core.errors import StorageError, UsageError, WakelineError
from wakeline.core.events import Record
from wakeline.core.fold import replay
from wakeline.core.secrets import Secrets
from wakeline.core.values import Status
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.index import Index, Summary
from wakeline.ledger.memory_store import MemoryStore
from wakeline.ledger.reader import Contents, read_ledger, read_on
from wakeline.ledger.search import Hit, search_ledger
from wakeline.ledger.spending import Spending
from wakeline.ledger.writer import LEDGER, LedgerWriter, is_locked

log = logging.getLogger(__name__)

_HANDOVER_S = 1.5
_HANDOVER_POLL_S = 0.05
_MOST_CANDIDATES_SHOWN = 5


class Store:
    def __init__(self, state_file: Path | None) -> None:
        """Open the store of a state file. With None, nothing is written and there are no sessions to find."""
        if state_file and (state_file.is_dir() or state_file.suffix == ".d"):
            raise UsageError(
                f"The state file {state_file} names a folder. Give a file, such as {state_file}/state.json."
            )
        self.state_file = state_file
        self.folder = state_file.with_suffix(".d") if state_file else None
        self.notices: list[str] = []  # for the user, about repairs
        self.blobs = Blobs(self.folder / "blobs" if self.folder else None)
        self.memory_store = MemoryStore(self.folder / "memory" if self.folder else None)
        self.spending = Spending(self.folder) if self.folder else None
        self._index = Index(state_file, self.folder, self.notices) if state_file and self.folder else None

    @classmethod
    def at(cls, state_file: str | None = None, *, no_state: bool = False) -> "Store":
        """Open the store that the flag names, or else the environment's, or else the one in the home folder."""
        chosen = state_file or environment.variable("STATE_FILE") or environment.home() / "state.json"
        return cls(None if no_state else expand_user(chosen).absolute())

    def check(self) -> None:
        if self._index:
            self._index.check()

    def folder_of(self, session_id: str) -> Path:
        assert self.folder
        return self.folder / "sessions" / session_id

    def writer(self, session_id: str) -> LedgerWriter | None:
        return LedgerWriter(self.folder_of(session_id)) if self.folder else None

    def in_use(self, session_id: str) -> bool:
        return self.folder is not None and is_locked(self.folder_of(session_id))

    def status_of(self, summary: Summary) -> Status | None:
        """Return a session's status. A turn that no process carries on is not running, whatever its ledger says."""
        return "interrupted" if summary.status == "running" and not self.in_use(summary.id) else summary.status

    def read(self, session_id: str) -> Contents:
        return read_ledger(self.folder_of(session_id) / LEDGER) if self.folder else Contents()

    def read_on(self, session_id: str, offset: int) -> tuple[list[Record], int]:
        return read_on(self.folder_of(session_id) / LEDGER, offset) if self.folder else ([], 0)

    def search(self, session_id: str, phrase: str, secrets: Callable[[], Secrets] = Secrets) -> Hit | None:
        """Return the first place where the phrase, which must not be blank, was said in a session."""
        return search_ledger(self.folder_of(session_id) / LEDGER, phrase, secrets) if self.folder else None

    def add(self, session_id: str, records: list[Record]) -> Summary:
        """Store a whole new session in one step, so that a failure or a crash leaves no part of a ledger."""
        folder = self.folder_of(session_id)
        data = "".join(f"{line_of(record)}\n" for record in records).encode()
        summary = Summary.of(session_id, replay(records), len(data))
        try:
            write_private(folder / LEDGER, data)
        except OSError as error:
            shutil.rmtree(folder, ignore_errors=True)
            raise StorageError(f"Cannot write to {folder}: {error.strerror}. Nothing was stored.") from error
        self.remember([summary])
        return summary

    def ask_for(self, session_id: str) -> None:
        """Ask a session's holder to release it, and wait a moment. A gateway does so if the session is idle."""
        if not self.in_use(session_id):
            return
        marker = self.folder_of(session_id) / "wanted"
        deadline = time.monotonic() + _HANDOVER_S
        with suppress(OSError):
            marker.touch()
            while self.in_use(session_id) and time.monotonic() < deadline:
                time.sleep(_HANDOVER_POLL_S)
            marker.unlink()

    def is_wanted(self, session_id: str) -> bool:
        """Tell whether another process has just asked for this session, with `ask_for`."""
        with suppress(OSError):
            if self.folder:
                return time.time() - (self.folder_of(session_id) / "wanted").stat().st_mtime < _HANDOVER_S
        return False

    def remember(self, summaries: list[Summary], forget: frozenset[str] = frozenset()) -> None:
        """Update the index if it can be written. If not, it is caught up later from the ledgers."""
        try:
            if self._index:
                self._index.save(summaries, forget)
        except (OSError, WakelineError) as error:
            log.warning("The state file was not updated: %s", error)

    def sessions(self, *, read_open_ones: bool = True) -> list[Summary]:
        """Return every session, newest first. A summary that a crash left stale or missing is made from its ledger.

        Without `read_open_ones`, a session that is open is given as of its last turn, which is quicker.
        """
        if not self._index or not self.folder:
            return []
        try:
            indexed = self._index.read()
        except OSError:  # It is damaged, on a disk that cannot take the repair.
            indexed = {}
        sizes = _ledger_sizes(self.folder / "sessions")
        refreshed = {}
        for session_id, size in sizes.items():
            earlier = indexed.get(session_id)
            if earlier and earlier.ledger_bytes == size:
                continue
            if not read_open_ones and self.in_use(session_id):
                continue
            if summary := self._summarise(session_id, earlier):
                refreshed[session_id] = summary
        deleted = frozenset(indexed.keys() - sizes.keys())
        if refreshed or deleted:
            self.remember(list(refreshed.values()), deleted)
        current = [summary for session_id, summary in (indexed | refreshed).items() if session_id in sizes]
        return sorted(current, key=lambda summary: summary.recency, reverse=True)

    def _summarise(self, session_id: str, earlier: Summary | None) -> Summary | None:
        try:
            contents = self.read(session_id)
        except WakelineError as error:
            self.notices.append(str(error))
            return None
        state = replay(contents.records)
        if earlier:  # Damage may have taken the records that said these.
            settings = state.settings if state.settings.provider else earlier.settings
            state = replace(state, workspace=state.workspace or earlier.workspace, settings=settings)
        return Summary.of(session_id, state, contents.size) if contents.records else None

    def find(self, reference: str, workspace: Path) -> Summary:
        """Find a session by its id, its name or the start of its id. `last` means the workspace's newest."""
        if reference == "last":
            return self._newest_in(workspace)
        sessions = self.sessions()
        matches = (
            [summary for summary in sessions if summary.id == reference]
            or [summary for summary in sessions if summary.name and summary.name.casefold() == reference.casefold()]
            or [summary for summary in sessions if reference and summary.id.startswith(reference)]
        )
        if not matches:
            if reference.isalnum():
                self._raise_if_unreadable(reference)
            raise UsageError(f"No session is called {reference!r}. Run `wakeline sessions list --all` to see them.")
        if len(matches) > 1:
            candidates = " or ".join(summary.id for summary in matches[:_MOST_CANDIDATES_SHOWN])
            raise UsageError(f"{reference!r} could be {candidates}. Give the whole id.")
        return matches[0]

    def _newest_in(self, workspace: Path) -> Summary:
        for summary in self.sessions():
            if summary.workspace == str(workspace):
                return summary
        raise UsageError(f"There is no session yet in {workspace}. `wakeline sessions list --all` shows others.")

    def _raise_if_unreadable(self, session_id: str) -> None:
        if self.folder and (self.folder_of(session_id) / LEDGER).exists():
            self.read(session_id)

    @contextmanager
    def deleting(self, session_id: str) -> Iterator[None]:
        """Keep others out of the session while the block runs, and then remove its folder and its summary."""
        self.ask_for(session_id)
        writer = self.writer(session_id)
        assert writer and self.state_file and self.spending
        with closing(writer):
            yield
            self.spending.keep_figures_of(session_id)
            shutil.rmtree(writer.path.parent)
        self.remember([], frozenset([session_id]))
        for damaged_index in self.state_file.parent.glob(f"{glob.escape(self.state_file.name)}.damaged-*"):
            if session_id.encode() in damaged_index.read_bytes():  # It has the session's first message.
                damaged_index.unlink()


def _ledger_sizes(folder: Path) -> dict[str, int]:
    """Return the size in bytes of each session's ledger, by the session's id."""
    if not folder.is_dir():
        return {}
    sizes = {}
    for session in folder.iterdir():
        try:
            sizes[session.name] = (session / LEDGER).stat().st_size
        except OSError:  # It is being made or deleted right now.
            continue
    return sizes
