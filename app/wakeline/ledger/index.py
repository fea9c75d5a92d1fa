"""state.json: a TinyDB summary of every session, which can always be rebuilt from the ledgers."""

import json
import re
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tinydb import TinyDB
from tinydb.storages import Storage
from tinydb.table import Table

from wakeline.config.disk.private_files import locked, write_private
from wakeline.core.codec import FORMAT, build, plain
from wakeline.core.errors import UsageError
from wakeline.core.state import Snapshot, State
from wakeline.core.values import Json, Settings, Status, Usage

_META_TABLE = {"1": {"application": "wakeline", "format": FORMAT}}
# The file's last table holds a checksum of all the bytes before it.
_CHECKSUM = re.compile(rb', "checksum": \{"1": \{"crc": "([0-9a-f]{8})"\}\}\}\Z')
_CHECKSUM_SEARCH_BYTES = 100


@dataclass(frozen=True, slots=True)
class Summary:
    id: str
    workspace: str = ""
    name: str = ""
    title: str = ""
    created: str = ""
    updated: str = ""
    status: Status | None = None
    turns: int = 0
    settings: Settings = field(default_factory=Settings)
    usage: Usage = field(default_factory=Usage)
    ledger_bytes: int = 0  # If the ledger has any other size, this summary is stale.
    snapshots: tuple[Snapshot, ...] = ()
    flow: str = ""  # the name of the flow that its last turn ran
    awaits: tuple[str, ...] = ()  # the keys of the events that would wake that flow
    steered_remotely: bool = False
    last_used: str = ""

    @property
    def recency(self) -> str:
        """Return the time that sessions are sorted by. It follows the order of use even if the clock was set back."""
        return max(self.last_used, self.updated)

    @classmethod
    def of(cls, session_id: str, state: State, ledger_bytes: int) -> "Summary":
        flow = state.flow
        return cls(
            id=session_id,
            workspace=state.workspace,
            name=state.name,
            title=state.title,
            created=state.created,
            updated=state.updated,
            status=state.status,
            turns=state.turns,
            settings=state.settings,
            usage=state.usage,
            ledger_bytes=ledger_bytes,
            snapshots=state.snapshots,
            flow=flow.run.name if flow else "",
            awaits=tuple(wait.key for wait in flow.waits.values() if wait.key) if flow else (),
            steered_remotely=bool(state.turn and state.turn.steered_remotely),
            last_used=state.last_used,
        )


class _AtomicStorage(Storage):
    """TinyDB's own storage rewrites the file in place, where a kill or a second writer ruins it."""

    def __init__(self, path: Path, tables: Json) -> None:
        self._path = path
        self._tables = tables
        self._changed = False

    def read(self) -> Json:
        return self._tables

    def write(self, data: Json) -> None:
        self._tables = data
        self._changed = True

    def close(self) -> None:
        if self._changed:
            write_private(self._path, _with_checksum(self._tables))


class Index:
    def __init__(self, path: Path, folder: Path, notices: list[str]) -> None:
        self._path = path
        self._folder = folder
        self._notices = notices

    def read(self) -> dict[str, Summary]:
        """Return the summaries by session. This needs no lock, since the file is only ever replaced whole."""
        tables = self._load()
        summaries = _summaries(tables) if tables else None
        if summaries is None:
            # Opening the table replaces the damaged file by an empty one, which the store then fills again.
            with self._open_table(damaged=tables):
                return {}
        return summaries

    def check(self) -> None:
        """Refuse a file that is not ours before anything is written beside it."""
        self._load()

    def save(self, summaries: list[Summary], forget: frozenset[str] = frozenset()) -> None:
        replaced = forget | {summary.id for summary in summaries}
        with self._open_table() as sessions:
            sessions.remove(doc_ids=[row.doc_id for row in sessions if row["id"] in replaced])
            sessions.insert_multiple(map(plain, summaries))

    @contextmanager
    def _open_table(self, damaged: Json | None = None) -> Iterator[Table]:
        """Lock the file and yield its table of sessions. A file that is damaged is replaced first.

        `damaged` is what the file held when it was found wrong. Another process may have rebuilt it since.
        """
        with locked(self._folder / "state.lock"):
            tables = self._load()
            if tables is None or tables == damaged:
                tables = self._replace_damaged_file()
            with TinyDB(self._path, tables, storage=_AtomicStorage) as database:
                yield database.table("sessions")

    def _replace_damaged_file(self) -> Json:
        backup = self._path.with_name(f"{self._path.name}.damaged-{time.strftime('%Y%m%d-%H%M%S')}")
        self._path.rename(backup)
        self._notices.append(f"{self._path} was damaged and is rebuilt from the ledgers. It is kept as {backup}.")
        tables = _empty()
        write_private(self._path, _with_checksum(tables))
        return tables

    def _load(self) -> Json | None:
        """Return the file's tables, or None if it is ours and damaged. Raise UsageError if it cannot be used."""
        advice = "It is left as it is. Choose another file with --state-file."
        try:
            data = self._path.read_bytes()
            tables = json.loads(data) if data else _empty()
        except (FileNotFoundError, NotADirectoryError):
            return _empty()
        except OSError as error:
            raise UsageError(f"The state file {self._path} cannot be read: {error.strerror}. {advice}") from error
        except (ValueError, RecursionError):
            if any(self._folder.glob("sessions/*/ledger.jsonl")):
                return None
            raise UsageError(f"{self._path} is not a wakeline state file: it is not JSON. {advice}") from None
        checksum = _CHECKSUM.search(data, max(len(data) - _CHECKSUM_SEARCH_BYTES, 0))
        if checksum and int(checksum[1], 16) != zlib.crc32(data[: checksum.start()]):
            return None
        match tables:
            case {"meta": {"1": {"application": "wakeline", "format": int(version)}}} if version > FORMAT:
                raise UsageError(f"{self._path} was written by a newer wakeline. {advice}")
            case {"meta": {"1": {"application": "wakeline", "format": 2}}} if data and not checksum:
                return None  # A file of this format always has one.
            case {"meta": {"1": {"application": "wakeline"}}}:
                rows = tables.get("sessions")
                return {"meta": _META_TABLE, "sessions": rows} if _are_well_formed(rows) else None
        raise UsageError(f"{self._path} is another program's file, not a wakeline state file. {advice}")


def _empty() -> Json:
    return {"meta": _META_TABLE, "sessions": {}}


def _with_checksum(tables: Json) -> bytes:
    data = json.dumps(tables).encode().removesuffix(b"}")
    return b'%s, "checksum": {"1": {"crc": "%08x"}}}' % (data, zlib.crc32(data))


def _are_well_formed(rows: Any) -> bool:
    return isinstance(rows, dict) and all(
        key.isdecimal()
        and isinstance(row, dict)
        and isinstance(row.get("id"), str)
        and all(isinstance(row.get(name), dict) for name in ("settings", "usage"))
        for key, row in rows.items()
    )


def _summaries(tables: Json) -> dict[str, Summary] | None:
    """Return None if a value is of the wrong type, as one in a file without a checksum can be."""
    try:
        return {row["id"]: build(Summary, row) for row in tables["sessions"].values()}
    except (KeyError, TypeError, ValueError, AttributeError):
        return None
