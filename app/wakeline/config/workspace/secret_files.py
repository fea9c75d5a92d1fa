"""Following the secret files beneath a folder, so that their values can be masked whatever prints them."""

import os
import re
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path

from wakeline.config.disk.clock_ticks import tick_ns
from wakeline.config.disk.real_paths import resolve_links
from wakeline.config.workspace.user_home import credential_stores, user_home
from wakeline.core.secret_names import is_key_folder, is_secret_name, is_secrets_folder, is_source_file
from wakeline.core.secret_values import Assignment, assignments_in, values_to_mask

# Folders are taken level by level, so these limits leave out the deepest.
_FOLDERS_AT_EACH_STEP = 100
_MOST_FOLDERS = 20_000
_MOST_FOLDERS_AT_HOME = 1000
_MOST_ENTRIES = 20_000  # of one folder
_MOST_FILES = 500
_LARGEST_BYTES = 256_000
_MOST_VALUES = 2000
_MOST_VALUES_FROM_ONE_FILE = 500
_PROGRAMS_FOLDERS = frozenset(
    {".git", ".hg", "node_modules", "site-packages", "__pycache__", ".venv", ".tox", ".cache", ".wakeline"}
)
# These may be read unasked, but can hold keys too.
SETTINGS_FILES = (".git/config", ".wakeline/config.json", ".mcp.json")
# Files that are open to all, and in which a project gives its services their passwords for development.
_SET_UP_ENDINGS = (".example", ".sample", ".template", ".dist", ".yml", ".yaml", ".sh")
_SET_UP_BEGINNINGS = ("README", "CONTRIBUTING", "Dockerfile", "Makefile")
_MOST_SET_UP_FILES = 100


Stamp = tuple[int, int, int] | None  # It is only ever compared. See `_stamp`.


@dataclass(slots=True)
class _Listing:
    stamp: Stamp
    folders: list[str] = field(default_factory=list)
    secret_files: list[str] = field(default_factory=list)
    set_up_files: list[str] = field(default_factory=list)


class SecretFiles:
    """Follows one folder's secret files. A folder is listed or a file read again only if its stamp has changed."""

    def __init__(self, top: Path) -> None:
        self.values: frozenset[str] = frozenset()  # A value stays after it has left its file: it may still be valid.
        self.assignments: frozenset[Assignment] = frozenset()  # those whose values are too weak to be in `values`
        self.link_targets: tuple[Path, ...] = ()  # the files that secret names lead to, where those are links
        self._top = top
        self._home = str(user_home())
        self._holds_home = Path(self._home).is_relative_to(top)
        self._listings: dict[str, _Listing] = {}
        self._files: list[str] = []
        self._read: dict[str, Stamp] = {}
        self._lock = threading.Lock()

    @property
    def real_paths(self) -> list[Path]:
        return [resolve_links(file) for file in self._files]

    def refresh(self, *, thorough: bool) -> None:
        """Look at the upper folders and the known files, or if `thorough` at every folder."""
        with self._lock:
            if thorough or not self._listings:
                most = _MOST_FOLDERS_AT_HOME if self._holds_home else _MOST_FOLDERS
                found = [*self._in_credential_stores(), *self._find(most)]
            else:
                found = [*self._find(_FOLDERS_AT_EACH_STEP), *self._files]
            files = list(dict.fromkeys(found))[:_MOST_FILES]
            if thorough or files != self._files:
                targets = {file: resolve_links(file) for file in files}
                self.link_targets = tuple(target for file, target in targets.items() if str(target) != file)
            self._files = files
            for file in (*files, *(f"{self._top}/{name}" for name in SETTINGS_FILES)):
                self._read_if_changed(file)

    def is_public(self, assignment: Assignment) -> bool:
        """Tell whether a file such as .env.example or docker-compose.yml gives that name the same value."""
        with self._lock:
            set_up_files = (file for listing in self._listings.values() for file in listing.set_up_files)
            files = list(islice(set_up_files, _MOST_SET_UP_FILES))
        same_assignment = re.compile(rf"{re.escape(assignment.name)}\W{{1,6}}{re.escape(assignment.value)}(?!\w)")
        # A file without a stamp is given a cache key that never comes again.
        return any(same_assignment.search(_cached_text(file, _stamp(file) or time.time_ns())) for file in files)

    def _in_credential_stores(self) -> Iterator[str]:
        if not self._holds_home:
            return
        for store in credential_stores():
            # What a shell's history assigns to `key` or `token` is as often code as a secret.
            if store.is_relative_to(self._top) and not store.name.endswith((".wakeline", "history")):
                yield from self._list(str(store), is_store=True).secret_files

    def _find(self, most_folders: int) -> Iterator[str]:
        queue = [str(self._top)]
        for folder in islice(queue, most_folders):  # The queue grows as it is read.
            listing = self._list(folder)
            if len(queue) < most_folders:
                queue += listing.folders
            yield from listing.secret_files

    def _list(self, folder: str, *, is_store: bool = False) -> _Listing:
        stamp = _stamp(folder)
        known = self._listings.get(folder)
        if known and stamp and known.stamp == stamp:
            return known
        listing = self._listings[folder] = _Listing(stamp)
        try:
            with os.scandir(folder) as scan:
                entries = list(islice(scan, _MOST_ENTRIES))
        except OSError:
            if is_store and os.path.isfile(folder):  # noqa: PTH113
                listing.secret_files.append(folder)
            return listing
        is_virtual_environment = any(entry.name == "pyvenv.cfg" for entry in entries)
        if not is_virtual_environment or folder == str(self._top):
            self._sort_entries(entries, listing, folder=folder, is_store=is_store)
        return listing

    def _sort_entries(self, entries: list[os.DirEntry[str]], listing: _Listing, *, folder: str, is_store: bool) -> None:
        """Add each entry to the listing as a folder to walk, a secret file or a set-up file, or leave it out."""
        above = folder.removeprefix(str(self._top)).split("/")
        all_secret = is_store or any(map(is_key_folder, above))
        all_but_source = any(map(is_secrets_folder, above))
        for entry in entries:
            name = entry.name
            if _is_folder(entry):
                belongs_to_a_program = name in _PROGRAMS_FOLDERS or (folder == self._home and name.startswith("."))
                if is_secrets_folder(name) or not (belongs_to_a_program or entry.is_symlink()):
                    listing.folders.append(entry.path)
            elif all_secret or is_secret_name(name) or (all_but_source and not is_source_file(name)):
                listing.secret_files.append(entry.path)
            elif (name.endswith(_SET_UP_ENDINGS) or name.startswith(_SET_UP_BEGINNINGS)) and not entry.is_symlink():
                listing.set_up_files.append(entry.path)

    def _read_if_changed(self, file: str) -> None:
        stamp = _stamp(file)
        if stamp and self._read.get(file) == stamp:
            return
        self._read[file] = stamp
        text = _text_of(file)
        if not text:  # Most projects lack the settings files, which are looked for at every step.
            return
        found = values_to_mask(file.rpartition("/")[2], text)
        # A password that is the project's name is all over its code, and in the paths that a session stores.
        new = sorted(value for value in found - self.values if value not in str(self._top))
        if new and len(self.values) < _MOST_VALUES:
            self.values = self.values.union(new[:_MOST_VALUES_FROM_ONE_FILE])
        weak = sorted(assignment for assignment in assignments_in(text) if assignment.value not in self.values)
        if weak and len(self.assignments) < _MOST_VALUES:
            self.assignments = self.assignments.union(weak[:_MOST_VALUES_FROM_ONE_FILE])


@lru_cache(maxsize=64)
def secret_files_under(top: Path) -> SecretFiles:
    """Return a folder's `SecretFiles`, which all of this process's sessions share."""
    return SecretFiles(top)


def settings_files_with_secrets(top: Path) -> list[Path]:
    """Return those of a folder's settings files that hold a key or a password."""
    files = (top / name for name in SETTINGS_FILES)
    return [file for file in files if values_to_mask(file.name, _text_of(str(file)))]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def _stamp(path: str) -> Stamp:
    """Return a path's stamp, or None if nothing is there or it changed so lately that another change might not show."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    if abs(time.time_ns() - status.st_ctime_ns) < tick_ns(status.st_ctime_ns):
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size


@lru_cache(maxsize=_MOST_SET_UP_FILES)
def _cached_text(file: str, _cache_key: object) -> str:
    return _text_of(file)


def _text_of(file: str) -> str:
    with suppress(OSError):
        status = os.stat(file)  # noqa: PTH116
        if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_BYTES:
            data = Path(file).read_bytes()
            return "" if b"\0" in data else data.decode("utf-8-sig", "replace")
    return ""
