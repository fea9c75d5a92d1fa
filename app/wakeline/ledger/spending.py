"""What the model calls of all sessions have cost, read from their ledgers."""

import hashlib
import json
import re
import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from pathlib import Path

from wakeline.config.disk.private_files import write_private
from wakeline.core import events as e
from wakeline.core.codec import NewerFormatError, build, plain
from wakeline.core.errors import StorageError
from wakeline.core.values import Usage
from wakeline.ledger.lines import records_in
from wakeline.ledger.writer import LEDGER

# Only lines of these types are parsed, since a home folder may hold thousands of sessions.
_WANTED_TYPE = re.compile(
    rb'"type":"(model_requested|model_replied|model_failed|reply_cut|session_started|session_forked|workspace_moved)"'
)
_TYPE_WITHIN_BYTES = 100
_MOST_OPEN_REQUESTS = 64


@dataclass(frozen=True, slots=True)
class Charge:
    """What one request cost."""

    day: str  # As in 2026-03-01, in this machine's time zone.
    workspace: str  # It is empty for a session that has been deleted.
    model: str
    usage: Usage


class _LedgerCharges:
    """The charges in one ledger. Each look reads only what has been appended since the last."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self._workspace = ""
        self._request_lines: deque[bytes] = deque(maxlen=_MOST_OPEN_REQUESTS)  # Only a failure has them parsed.
        self._charges: list[Charge] = []

    def read(self) -> list[Charge]:
        with self._path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):  # It is still being written.
                    break
                self._take_line(line)
                self._offset += len(line)
        return self._charges

    def _take_line(self, line: bytes) -> None:
        wanted = _WANTED_TYPE.search(line, 0, _TYPE_WITHIN_BYTES)
        if wanted and wanted[1] == b"model_requested":
            self._request_lines.append(line)
        elif wanted:
            for record in _records_in(line):
                self._take(record)

    def _take(self, record: e.Record) -> None:
        event = record.event
        if isinstance(event, e.SessionStarted | e.WorkspaceMoved):
            self._workspace = event.workspace
        elif isinstance(event, e.SessionForked):  # All before it is a copy, which its parent has paid for.
            self._charges = []
        elif isinstance(event, e.ModelOutcome) and event.usage != Usage():
            model = event.model if isinstance(event, e.ModelReplied) else self._model_asked_in(record.thread)
            day = datetime.fromisoformat(record.time).astimezone().date().isoformat()
            self._charges.append(Charge(day, self._workspace, model, event.usage))

    def _model_asked_in(self, thread: str) -> str:
        for line in reversed(self._request_lines):
            for record in _records_in(line):
                if record.thread == thread and isinstance(record.event, e.ModelRequested):
                    return record.event.model
        return "unknown"


def _records_in(line: bytes) -> Iterator[e.Record]:
    return (record for record in records_in(line) if isinstance(record, e.Record))


class Spending:
    """The spending of every session in a store's folder. Its methods read the disk, and any thread may call them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._of_deleted = folder / "spent"
        self._todays: dict[Path, _LedgerCharges] = {}  # These are kept, as a cap has them read before each request.
        self._reading = threading.Lock()

    def since(self, first_day: date | None) -> list[Charge]:
        """Return the charges of that day and later ones, or with None all that there are."""
        try:
            with self._reading:
                charges = list(self._in_files_changed_since(first_day))
        except OSError as error:
            raise StorageError(f"What was spent is not known, as {error.filename}: {error.strerror}.") from error
        except NewerFormatError:
            raise StorageError("What was spent is not known, as a newer wakeline has written a session.") from None
        earliest = first_day.isoformat() if first_day else ""
        return [charge for charge in charges if charge.day >= earliest]

    def today_usd(self) -> float:
        return sum(charge.usage.cost_usd for charge in self.since(date.today()))

    def keep_figures_of(self, session_id: str) -> None:
        """Keep what a session has spent, since deleting it gives no money back. Nothing kept says what it was about."""
        charges = _LedgerCharges(self.folder / "sessions" / session_id / LEDGER).read()
        if charges:
            figures = [plain(replace(charge, workspace="")) for charge in charges]
            write_private(self._file_after_deleting(session_id), json.dumps(figures).encode())

    def _file_after_deleting(self, session_id: str) -> Path:
        return self._of_deleted / f"{hashlib.sha256(session_id.encode(errors='replace')).hexdigest()[:16]}.json"

    def _in_files_changed_since(self, first_day: date | None) -> Iterator[Charge]:
        start = _start_of(first_day) if first_day else 0
        start_of_today = _start_of(date.today())
        todays = {}
        not_yet_deleted = set()
        for ledger in self.folder.glob(f"sessions/*/{LEDGER}"):
            try:
                changed = ledger.stat().st_mtime
                if changed < start:
                    continue
                charges = self._todays.get(ledger) or _LedgerCharges(ledger)
                yield from charges.read()
            except FileNotFoundError:  # It has just been deleted.
                continue
            not_yet_deleted.add(self._file_after_deleting(ledger.parent.name))
            if changed >= start_of_today:
                todays[ledger] = charges
        self._todays = todays
        for file in self._of_deleted.glob("*.json"):
            if file not in not_yet_deleted and file.stat().st_mtime >= start:
                yield from _kept_charges(file)


def _start_of(day: date) -> float:
    return datetime.combine(day, time()).timestamp()


def _kept_charges(file: Path) -> list[Charge]:
    try:
        return [build(Charge, figures) for figures in json.loads(file.read_bytes())]
    except (ValueError, TypeError, KeyError):
        raise StorageError(f"What was spent is not known, as {file} is damaged. Remove that file.") from None
