"""Where sessions are kept: a state file, and the folder beside it."""

import glob
import logging
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from wakeline.config import environment
from wakeline.config.environment import expanded
from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.events import Record
from wakeline.core.fold import replay
from wakeline.core.values import Status
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.index import Index, Summary
from wakeline.ledger.memory_store import Shelf
from wakeline.ledger.reader import Contents, read_ledger, read_on
from wakeline.ledger.writer import LEDGER, LedgerWriter, is_locked

log = logging.getLogger(__name__)

_HANDOVER_S = 1.5


class Store:
    def __init__(self, state_file: Path | None) -> None:
        """With no state file nothing is written, and there are no sessions to find."""
        if state_file and (state_file.is_dir() or state_file.suffix == ".d"):
            raise UsageError(
                f"The state file {state_file} names a folder. Give a file, such as {state_file}/state.json."
            )
        self.state_file = state_file
        self.folder = state_file.with_suffix(".d") if state_file else None
        self.notices: list[str] = []  # for the user, about repairs
        self.blobs = Blobs(self.folder / "blobs" if self.folder else None)
        self.shelf = Shelf(self.folder / "memory" if self.folder else None)
        self._index = Index(state_file, self.folder, self.notices) if state_file and self.folder else None

    @classmethod
    def at(cls, state_file: str | None = None, *, no_state: bool = False) -> "Store":
        chosen = state_file or environment.variable("STATE_FILE") or environment.home() / "state.json"
        return cls(None if no_state else expanded(chosen).absolute())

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
        """A turn that no process is carrying on is not running, whatever its ledger says."""
        return "interrupted" if summary.status == "running" and not self.in_use(summary.id) else summary.status

    def read(self, session_id: str) -> Contents:
        return read_ledger(self.folder_of(session_id) / LEDGER) if self.folder else Contents()

    def read_on(self, session_id: str, offset: int) -> tuple[list[Record], int]:
        return read_on(self.folder_of(session_id) / LEDGER, offset) if self.folder else ([], 0)

    def ask_for(self, session_id: str) -> None:
        """A gateway lets go of a resting session when another process wants it. This waits a moment for that."""
        if not self.in_use(session_id):
            return
        sign, deadline = self.folder_of(session_id) / "wanted", time.monotonic() + _HANDOVER_S
        with suppress(OSError):
            sign.touch()
            while self.in_use(session_id) and time.monotonic() < deadline:
                time.sleep(0.05)
            sign.unlink()

    def is_wanted(self, session_id: str) -> bool:
        with suppress(OSError):
            if self.folder:
                return time.time() - (self.folder_of(session_id) / "wanted").stat().st_mtime < _HANDOVER_S
        return False

    def remember(self, summaries: list[Summary], forget: frozenset[str] = frozenset()) -> None:
        """The ledgers have it all, so an index that cannot be written now is caught up later."""
        try:
            if self._index:
                self._index.save(summaries, forget)
        except (OSError, WakelineError) as error:
            log.warning("The state file was not updated: %s", error)

    def sessions(self, *, read_open_ones: bool = True) -> list[Summary]:
        """Newest first. The ledgers decide: a summary that a crash left stale or missing is made again.

        Without `read_open_ones`, a session that is open is given as of its last turn, which is quicker.
        """
        if not self._index or not self.folder:
            return []
        try:
            known = self._index.read()
        except OSError:  # damaged, on a disk that cannot take the repair
            known = {}
        sizes = _ledger_sizes(self.folder / "sessions")
        stale = [key for key, size in sizes.items() if key not in known or known[key].ledger_bytes != size]
        stale = [key for key in stale if read_open_ones or not self.in_use(key)]
        fresh = {key: summary for key in stale if (summary := self._summarise(key, known.get(key)))}
        if fresh or known.keys() - sizes.keys():
            self.remember(list(fresh.values()), frozenset(known.keys() - sizes.keys()))
        current = [summary for key, summary in (known | fresh).items() if key in sizes]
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
        """By id, the start of one, name, or `last` for the workspace's newest."""
        sessions = self.sessions()
        if reference == "last":
            found = [summary for summary in sessions if summary.workspace == str(workspace)][:1]
            if not found:
                raise UsageError(
                    f"There is no session yet in {workspace}. `wakeline sessions list --all` shows others."
                )
        else:
            found = (
                [summary for summary in sessions if summary.id == reference]
                or [summary for summary in sessions if summary.name and summary.name.casefold() == reference.casefold()]
                or [summary for summary in sessions if reference and summary.id.startswith(reference)]
            )
        if not found:
            if reference.isalnum():
                self._raise_if_unreadable(reference)
            raise UsageError(f"No session is called {reference!r}. Run `wakeline sessions list --all` to see them.")
        if len(found) > 1:
            raise UsageError(f"{reference!r} could be {' or '.join(each.id for each in found[:5])}. Give the whole id.")
        return found[0]

    def _raise_if_unreadable(self, session_id: str) -> None:
        if self.folder and (self.folder_of(session_id) / LEDGER).exists():
            self.read(session_id)

    @contextmanager
    def deleting(self, session_id: str) -> Iterator[None]:
        """Keep others out of the session while the block runs, and then remove its folder and its summary."""
        self.ask_for(session_id)
        writer = self.writer(session_id)
        assert writer and self.state_file
        with closing(writer):
            yield
            shutil.rmtree(writer.path.parent)
        self.remember([], frozenset([session_id]))
        for set_aside in self.state_file.parent.glob(f"{glob.escape(self.state_file.name)}.damaged-*"):
            if session_id.encode() in set_aside.read_bytes():  # It has the session's first message.
                set_aside.unlink()


def _ledger_sizes(folder: Path) -> dict[str, int]:
    sizes = {}
    for session in folder.iterdir() if folder.is_dir() else ():
        try:
            sizes[session.name] = (session / LEDGER).stat().st_size
        except OSError:  # being made or deleted right now
            continue
    return sizes
