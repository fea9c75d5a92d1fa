"""Scanning the whole workspace. Only what has changed since the last scan is read."""

import os
import stat
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from wakeline.config.disk.atomic_write import is_draft
from wakeline.config.disk.clock_ticks import tick_ns
from wakeline.config.disk.placeholders import is_placeholder
from wakeline.config.environment import expand_user
from wakeline.config.workspace.git import git_folder
from wakeline.config.workspace.gitignore import (
    CACHES,
    NEVER_WALKED,
    IgnoreFile,
    inherited_ignores,
    is_ignored,
    load_ignores,
)
from wakeline.config.workspace.workspace import GUARDED, Workspace
from wakeline.core.text import size
from wakeline.core.versions import kind
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.contents import LARGEST_KEPT_BYTES, UNREADABLE, version_of, version_without_contents
from wakeline.ledger.samples import Sample, git_sample, git_version, sample_of
from wakeline.ledger.stamps import (
    CTIME,
    MTIME,
    SIZE,
    ReadVersions,
    Stamp,
    load_stamps,
    save_stamps,
    stamp_of,
    stamps_in,
)

MOST_FILES = 100_000
MOST_BYTES = 1_000_000_000
_MOST_BYTES_IN_MEMORY = 200_000_000
_LARGEST_IGNORED_BYTES = 1_000_000
# What one process copies of ignored files: of all of them, and of one that keeps changing, such as a log.
_MOST_IGNORED_BYTES = 50_000_000
_MOST_BYTES_OF_ONE_IGNORED = 5_000_000
_WORTH_SAVING = 200  # The stamps are saved once this many files have been read.
_NEVER_MATCHES: Stamp = (0, 0, 0)


class TooLargeError(Exception):
    """The workspace cannot be scanned. The message ends the sentence "The workspace …"."""


@dataclass(frozen=True, slots=True)
class Unrecorded:
    """A file or folder of which there is no copy, with what it takes to know it again elsewhere."""

    inode: int
    written_ns: int
    sample: Sample | None = None  # for an ignored folder


@dataclass(slots=True)
class _Listing:
    """What is known of one folder, from one scan to the next."""

    inherited_rules: list[IgnoreFile]
    rules: list[IgnoreFile]  # the inherited ones, and then the folder's own
    stamps: list[Stamp | None] | None = None  # of the folder and any .gitignore; None if it must be listed again
    has_gitignore: bool = False
    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    ignored: dict[str, bool] = field(default_factory=dict)  # by name, with a slash for a folder
    file_stamps: list[Stamp | None] | None = None  # of `files`, if `versions` holds for them all
    known: dict[str, Stamp | None] = field(default_factory=dict)  # by name, the stamp for which its version holds
    versions: dict[str, str] = field(default_factory=dict)  # by path
    unrecorded: dict[str, Unrecorded] = field(default_factory=dict)  # by path

    def changed_files(self, stamps: list[Stamp | None]) -> dict[str, Stamp | None]:
        """Return the new stamp of each file whose stamp has changed, and None for each that has gone."""
        known_stamp = self.known.get
        changed = {name: stamp for name, stamp in zip(self.files, stamps, strict=True) if known_stamp(name) != stamp}
        return changed | dict.fromkeys(self.known.keys() - self.files)


@dataclass(slots=True)
class _Visit:
    """One folder, as the present scan found it."""

    folder: str  # its path, which ends in a slash, or "" for the root
    listing: _Listing
    file_stamps: list[Stamp | None]
    changed: dict[str, Stamp | None] = field(default_factory=dict)  # as `changed_files` returns them


class Scanner:
    def __init__(
        self,
        workspace: Workspace,
        blobs: Blobs,
        *,
        inherited_rules: list[IgnoreFile] | None = None,
        largest_bytes: int | None = None,
    ) -> None:
        self.unrecorded: dict[str, Unrecorded] = {}  # by path, as of the last scan
        self._largest_bytes = largest_bytes or LARGEST_KEPT_BYTES
        self._copied_of_ignored: Counter[str] = Counter()  # bytes, by path
        self._ignored_bytes = 0
        self._workspace = workspace
        self._root = str(workspace.root).rstrip("/") + "/"
        self._blobs = blobs
        self._listings: dict[str, _Listing] = {}
        self._top_rules = inherited_rules
        self._read: ReadVersions = {}
        self._has_loaded_stamps = False
        self._unsaved_count = 0
        self._began_ns = 0
        self._lock = threading.Lock()

    def scan(self, abandoned: threading.Event) -> dict[str, str]:
        """Return the version of every path. Once `abandoned` is set, the result is of no use.

        TooLargeError is raised before anything has been stored.
        """
        root = self._workspace.root
        if Path(os.path.realpath(expand_user("~"))).is_relative_to(root) and not (root / ".git").exists():
            raise TooLargeError("is your home folder, or holds it")
        with self._lock:
            self._began_ns = time.time_ns()
            if not self._has_loaded_stamps:
                self._read = load_stamps(self._blobs, str(root))
                self._has_loaded_stamps = True
            tree: dict[str, str] = {}
            unrecorded: dict[str, Unrecorded] = {}
            visits = list(self._walk(tree, unrecorded, abandoned))
            self._read_changed_files(visits, abandoned)
            for visit in visits:
                tree |= visit.listing.versions
                unrecorded |= visit.listing.unrecorded
            git = None if (root / ".git").is_dir() else git_folder(root)
            if git and git != root:
                tree[".git/"] = git_version(git)  # This is a linked worktree, or a folder within a repository.
            if not abandoned.is_set():
                self.unrecorded = unrecorded
                if self._unsaved_count >= _WORTH_SAVING:
                    self._unsaved_count = 0
                    save_stamps(self._blobs, str(root), self._read, existing=tree)
            return tree

    def is_ignored_file(self, path: str) -> bool:
        folder, slash, name = path.rpartition("/")
        listing = self._listings.get(folder + slash)
        return bool(listing and listing.ignored.get(name))

    def ignored_files(self) -> list[str]:
        """Return the ignored files that lie outside ignored folders, whether or not they are recorded."""
        with self._lock:
            listings = self._listings.items()
            return [folder + name for folder, listing in listings for name in listing.files if listing.ignored[name]]

    def _walk(
        self, tree: dict[str, str], unrecorded: dict[str, Unrecorded], abandoned: threading.Event
    ) -> Iterator[_Visit]:
        """Visit each folder that is not ignored. Folders themselves are added to `tree` and `unrecorded` on the way."""
        if self._top_rules is None:
            self._top_rules = inherited_ignores(self._workspace.root, self._workspace)
        queue = [("", self._top_rules)]
        entry_count = 0
        for folder, rules in queue:  # The queue grows as it is read.
            try:
                descriptor = os.open(self._root + folder, os.O_RDONLY | os.O_DIRECTORY)
                try:
                    status = os.fstat(descriptor)
                    listing = self._list(folder, descriptor, status, rules)
                    entry_count += len(listing.files) + 1
                    if entry_count > MOST_FILES:
                        raise TooLargeError(f"holds over {MOST_FILES:,} files that are not ignored")
                    file_stamps = stamps_in(descriptor, listing.files)
                finally:
                    os.close(descriptor)
            except OSError as error:
                if not folder:
                    raise TooLargeError(f"cannot be read ({error.strerror})") from None
                if not isinstance(error, FileNotFoundError):
                    tree[folder.removesuffix("/")] = UNREADABLE
                continue
            if abandoned.is_set():
                return
            if folder:
                tree[folder.removesuffix("/")] = f"folder {stat.S_IMODE(status.st_mode):o}"
            for name in listing.folders:
                path = folder + name
                if listing.ignored[name + "/"]:
                    with suppress(OSError):
                        tree[path], unrecorded[path] = _sample_ignored_folder(self._root + path)
                else:
                    queue.append((path + "/", listing.rules))
            yield _Visit(folder, listing, file_stamps)

    def _list(self, folder: str, descriptor: int, status: os.stat_result, rules: list[IgnoreFile]) -> _Listing:
        """Return an open folder's listing. It is made again only if the folder or the ignore rules have changed."""
        earlier = self._listings.get(folder)
        if earlier and earlier.inherited_rules is not rules:
            earlier = None
        if earlier and earlier.stamps == _folder_stamps(descriptor, status, has_gitignore=earlier.has_gitignore):
            return earlier

        absolute = self._root + folder
        files, folders = self._read_names(absolute, descriptor)
        has_gitignore = ".gitignore" in files
        stamps = _folder_stamps(descriptor, status, has_gitignore=has_gitignore)
        own_rules = load_ignores(absolute) if has_gitignore else []
        if earlier and earlier.rules[len(rules) :] == own_rules:
            listing = earlier
        else:
            listing = _Listing(inherited_rules=rules, rules=rules + own_rules)
        listing.stamps = stamps if all(stamp and self._is_settled(stamp) for stamp in stamps) else None
        listing.has_gitignore = has_gitignore
        listing.files = files
        listing.folders = folders
        listing.file_stamps = None
        _judge_new_names(listing, absolute)
        self._listings[folder] = listing
        return listing

    def _read_names(self, absolute: str, descriptor: int) -> tuple[list[str], list[str]]:
        """Return the names of a folder's files and of its folders, without caches and what is wakeline's own."""
        entries = list(islice(os.scandir(descriptor), MOST_FILES + 1))
        folders = {entry.name for entry in entries if entry.is_dir(follow_symlinks=False)}
        ours = {path.name for path in self._workspace.own if str(path) == absolute + path.name}
        placeholders = {name for name in GUARDED if is_placeholder(absolute + name)}
        left_out = CACHES | ours | placeholders
        not_files = folders | left_out
        files = [entry.name for entry in entries if entry.name not in not_files and not is_draft(entry.name)]
        return files, list(folders - left_out)

    def _is_settled(self, stamp: Stamp) -> bool:
        """Tell whether a stamp is old enough to trust. A second change within one tick of the clock would keep it."""
        return stamp[CTIME] < self._began_ns - tick_ns(stamp[CTIME])

    def _read_changed_files(self, visits: list[_Visit], abandoned: threading.Event) -> None:
        stale = [visit for visit in visits if visit.listing.file_stamps != visit.file_stamps]
        for visit in stale:
            visit.changed = visit.listing.changed_files(visit.file_stamps)
        self._check_size(stale)
        for visit in stale:
            self._update_folder(visit, abandoned)

    def _check_size(self, stale: list[_Visit]) -> None:
        """Raise TooLargeError if the files that would be copied for the first time are too much."""
        most_bytes = MOST_BYTES if self._blobs.folder else _MOST_BYTES_IN_MEMORY
        sizes = (
            stamp[SIZE]
            for visit in stale
            for name, stamp in visit.changed.items()
            if stamp and not visit.listing.ignored[name] and visit.folder + name not in self._read
        )
        if sum(byte_count for byte_count in sizes if byte_count <= self._largest_bytes) > most_bytes:
            raise TooLargeError(f"holds over {size(most_bytes)} that is not ignored")

    def _update_folder(self, visit: _Visit, abandoned: threading.Event) -> None:
        sizes = {name: stamp[SIZE] if stamp else 0 for name, stamp in visit.changed.items()}
        visit.listing.file_stamps = None
        # The smallest come first, as there is only so much room for ignored files.
        for name in sorted(sizes, key=lambda name: sizes[name]):
            if abandoned.is_set():
                return
            self._update_file(visit, name)
        if all(self._is_settled(stamp) for stamp in visit.changed.values() if stamp):
            visit.listing.file_stamps = visit.file_stamps

    def _update_file(self, visit: _Visit, name: str) -> None:
        listing = visit.listing
        path = visit.folder + name
        stamp = visit.changed[name]
        version = self._version(path, stamp, ignored=listing.ignored[name]) if stamp else ""
        if stamp and version:
            listing.versions[path] = version
            listing.known[name] = stamp if self._is_settled(stamp) else _NEVER_MATCHES
        else:
            listing.versions.pop(path, None)
            listing.known.pop(name, None)
        listing.unrecorded.pop(path, None)
        if kind(version) in ("ignored", "large"):
            with suppress(OSError):
                status = os.lstat(self._root + path)
                listing.unrecorded[path] = Unrecorded(status.st_ino, status.st_mtime_ns)

    def _version(self, path: str, stamp: Stamp, *, ignored: bool) -> str:
        """Return a file's version. The file is read unless it had the same stamp when it was last read."""
        if ignored and not self._reserve_room_for_ignored(path, stamp[SIZE]):
            return f"ignored {stamp[MTIME]} {stamp[SIZE]:x}"
        if path in self._read:
            stamp_when_read, version = self._read[path]
            if stamp_when_read == stamp:
                return version
        version = version_of(self._root + path, self._blobs, self._largest_bytes)
        self._read[path] = (stamp if self._is_settled(stamp) else _NEVER_MATCHES, version)
        self._unsaved_count += 1
        return version

    def _reserve_room_for_ignored(self, path: str, byte_count: int) -> bool:
        """Count an ignored file against the limits, and tell whether it may be copied.

        A small ignored file, such as .env, is often the only copy. But a build's thousands must not fill the store.
        """
        if (
            byte_count > _LARGEST_IGNORED_BYTES
            or self._copied_of_ignored[path] + byte_count > _MOST_BYTES_OF_ONE_IGNORED
            or self._ignored_bytes + byte_count > _MOST_IGNORED_BYTES
        ):
            return False
        self._copied_of_ignored[path] += byte_count
        self._ignored_bytes += byte_count
        return True


def _folder_stamps(descriptor: int, status: os.stat_result, *, has_gitignore: bool) -> list[Stamp | None]:
    """Return the stamps that a listing depends on: that of the open folder, and that of its .gitignore."""
    if has_gitignore:
        return [stamp_of(status), *stamps_in(descriptor, [".gitignore"])]
    return [stamp_of(status)]


def _judge_new_names(listing: _Listing, absolute: str) -> None:
    """Note whether each name that the listing has not judged yet is ignored."""
    ignored = listing.ignored
    for name in listing.files:
        if name not in ignored:
            ignored[name] = is_ignored(listing.rules, absolute + name, name, is_folder=False)
    for name in listing.folders:
        key = name + "/"
        if key not in ignored:
            ignored[key] = name in NEVER_WALKED or is_ignored(listing.rules, absolute + name, name, is_folder=True)


def _sample_ignored_folder(path: str) -> tuple[str, Unrecorded]:
    """Return the version of a folder that is not copied, and what it takes to know that folder again."""
    status = os.lstat(path)
    if path.endswith("/.git"):
        return git_version(Path(path)), Unrecorded(status.st_ino, status.st_mtime_ns, git_sample(Path(path)))
    sample = sample_of(path)
    return version_without_contents("ignored", status, [sample]), Unrecorded(status.st_ino, status.st_mtime_ns, sample)
