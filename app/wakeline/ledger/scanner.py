"""Looking over the whole workspace. Only what has changed since the last look is read."""

import hashlib
import json
import os
import stat
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter
from pathlib import Path

from wakeline.config.atomic_write import is_draft
from wakeline.config.environment import expanded
from wakeline.config.files import write_private
from wakeline.config.gitignore import CACHES, NEVER_WALKED, IgnoreFile, inherited_ignores, is_ignored, load_ignores
from wakeline.config.workspace import GUARDED, Workspace, git_folder, is_placeholder
from wakeline.core.text import size
from wakeline.core.versions import blob_of, kind
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.contents import LARGEST_KEPT_BYTES, not_kept, version_of
from wakeline.ledger.samples import Sample, git_sample, git_version, sample_of

MOST_FILES = 100_000
MOST_BYTES = 1_000_000_000
_MOST_BYTES_IN_MEMORY = 200_000_000
_LARGEST_IGNORED_BYTES = 1_000_000
# What one process copies of ignored files: of all of them, and of one that keeps changing, such as a log.
_MOST_IGNORED_BYTES = 50_000_000
_MOST_BYTES_OF_ONE_IGNORED = 5_000_000
_WORTH_SAVING = 200  # files read

Stamp = tuple[int, int, int]
_stamp = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size")


class TooLargeError(Exception):
    """Its text ends the sentence "The workspace …"."""


@dataclass(frozen=True, slots=True)
class Unrecorded:
    """A file or folder of which there is no copy, with what it takes to know it again elsewhere."""

    inode: int
    written_ns: int
    sample: Sample | None = None  # for an ignored folder


@dataclass(slots=True)
class _Listing:
    stamps: object  # of the folder and its .gitignore; None if it must be listed again
    inherited: list[IgnoreFile]
    rules: list[IgnoreFile]
    has_rules: bool = False
    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    ignored: dict[str, bool] = field(default_factory=dict)  # by name, with a slash for a folder
    file_stamps: list[Stamp | None] | None = None  # of `files`, if `versions` holds for them all
    known: dict[str, Stamp | None] = field(default_factory=dict)  # by name, the stamp for which its version holds
    versions: dict[str, str] = field(default_factory=dict)  # by path
    unrecorded: dict[str, Unrecorded] = field(default_factory=dict)  # by path

    def news(self, stamps: list[Stamp | None]) -> dict[str, Stamp | None]:
        """The files with other stamps than they had. One that has gone has none."""
        known = self.known.get
        changed = {name: stamp for name, stamp in zip(self.files, stamps, strict=True) if known(name) != stamp}
        return changed | dict.fromkeys(self.known.keys() - self.files)


_Stale = tuple[str, _Listing, list[Stamp | None], dict[str, Stamp | None]]  # a folder, its files' stamps, and its news


def stamps_file(blobs: Blobs, workspace: str) -> Path | None:
    name = hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16]
    return blobs.folder.parent / "stamps" / f"{name}.json" if blobs.folder else None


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
        self._read: dict[str, tuple[Stamp, str]] | None = None
        self._unsaved = 0
        self._began_ns = 0
        self._one_thread = threading.Lock()

    def scan(self, abandoned: threading.Event) -> dict[str, str]:
        """Raises TooLargeError before it has stored anything. Once `abandoned`, what it gives is of no use."""
        root = self._workspace.root
        if Path(os.path.realpath(expanded("~"))).is_relative_to(root) and not (root / ".git").exists():
            raise TooLargeError("is your home folder, or holds it")
        with self._one_thread:
            self._began_ns, tree = time.time_ns(), dict[str, str]()
            if self._read is None:
                self._read = self._load()
            unrecorded: dict[str, Unrecorded] = {}
            found = list(self._walk(tree, unrecorded, abandoned))
            stale = [(*each, each[1].news(each[2])) for each in found if each[1].file_stamps != each[2]]
            self._check_size(stale)
            for each in stale:
                self._update(each, abandoned)
            for _, listing, _ in found:
                tree |= listing.versions
                unrecorded |= listing.unrecorded
            if not (root / ".git").is_dir() and (git := git_folder(root)) and git != root:
                tree[".git/"] = git_version(git)  # This is a linked worktree, or a folder within a repository.
            if not abandoned.is_set():
                self.unrecorded = unrecorded
            if self._unsaved >= _WORTH_SAVING and not abandoned.is_set():
                self._save(tree)
            return tree

    def is_ignored_file(self, path: str) -> bool:
        folder, slash, name = path.rpartition("/")
        listing = self._listings.get(folder + slash)
        return bool(listing and listing.ignored.get(name))

    def ignored_files(self) -> list[str]:
        """Give those outside ignored folders, whether or not they are recorded."""
        with self._one_thread:
            listings = self._listings.items()
            return [folder + name for folder, listing in listings for name in listing.files if listing.ignored[name]]

    def _walk(
        self, tree: dict[str, str], unrecorded: dict[str, Unrecorded], abandoned: threading.Event
    ) -> Iterator[tuple[str, _Listing, list[Stamp | None]]]:
        """Puts the folders in `tree`, and gives each with its files' stamps. A folder's path ends in a slash."""
        if self._top_rules is None:
            self._top_rules = inherited_ignores(self._workspace.root, self._workspace)
        queue, seen = [("", self._top_rules)], 0
        for folder, rules in queue:
            try:
                descriptor = os.open(self._root + folder, os.O_RDONLY | os.O_DIRECTORY)
                try:
                    status = os.fstat(descriptor)
                    listing = self._list(folder, descriptor, status, rules)
                    if (seen := seen + len(listing.files) + 1) > MOST_FILES:
                        raise TooLargeError(f"holds over {MOST_FILES:,} files that are not ignored")
                    stamps = _stamps(listing.files, descriptor)
                finally:
                    os.close(descriptor)
            except OSError as error:
                if not folder:
                    raise TooLargeError(f"cannot be read ({error.strerror})") from None
                tree |= {} if isinstance(error, FileNotFoundError) else {folder[:-1]: "unreadable 0 0"}
                continue
            if abandoned.is_set():
                return
            if folder:
                tree[folder[:-1]] = f"folder {stat.S_IMODE(status.st_mode):o}"
            for name in listing.folders:
                if not listing.ignored[name + "/"]:
                    queue.append((f"{folder}{name}/", listing.rules))
                    continue
                with suppress(OSError):
                    tree[folder + name], unrecorded[folder + name] = _ignored_folder(self._root + folder + name)
            yield folder, listing, stamps

    def _list(self, folder: str, descriptor: int, status: os.stat_result, rules: list[IgnoreFile]) -> _Listing:
        old, place = self._listings.get(folder), self._root + folder
        stamps = _stamp(status), _stamps([".gitignore"], descriptor) if old and old.has_rules else []
        if old and old.inherited is rules and old.stamps == stamps:
            return old
        entries = list(islice(os.scandir(descriptor), MOST_FILES + 1))
        folders = {entry.name for entry in entries if entry.is_dir(follow_symlinks=False)}
        ours = {path.name for path in self._workspace.own if str(path.parent / "_") == place + "_"}
        left_out = CACHES | ours | {name for name in GUARDED if is_placeholder(place + name)}
        files = {entry.name for entry in entries if not is_draft(entry.name)} - folders - left_out
        own = _stamps([".gitignore"] * (".gitignore" in files), descriptor)
        loaded = load_ignores(place) if own else []
        same_rules = old and old.inherited is rules and old.rules[len(rules) :] == loaded
        listing = old if old and same_rules else _Listing(None, rules, rules + loaded)
        listing.stamps = (stamps[0], own) if all(x and self._is_settled(x) for x in (stamps[0], *own)) else None
        listing.files, listing.folders = [entry.name for entry in entries if entry.name in files], [*folders - left_out]
        listing.has_rules, listing.file_stamps = bool(own), None
        for name in files.difference(listing.ignored):
            listing.ignored[name] = is_ignored(listing.rules, place + name, name, False)
        for name in (name for name in listing.folders if name + "/" not in listing.ignored):
            listing.ignored[name + "/"] = name in NEVER_WALKED or is_ignored(listing.rules, place + name, name, True)
        self._listings[folder] = listing
        return listing

    def _is_settled(self, stamp: Stamp) -> bool:
        """The clock of a file system ticks slowly, and a second change within one tick would leave the same stamp."""
        tick_ns = 20_000_000 if stamp[0] % 10_000_000 else 2_000_000_000
        return stamp[0] < self._began_ns - tick_ns

    def _check_size(self, stale: list[_Stale]) -> None:
        most, read = MOST_BYTES if self._blobs.folder else _MOST_BYTES_IN_MEMORY, self._read or {}
        sizes = (
            stamp[2]
            for folder, listing, _, news in stale
            for name, stamp in news.items()
            if stamp and not listing.ignored[name] and folder + name not in read
        )
        if sum(each for each in sizes if each <= self._largest_bytes) > most:
            raise TooLargeError(f"holds over {size(most)} that is not ignored")

    def _update(self, stale: _Stale, abandoned: threading.Event) -> None:
        assert self._read is not None
        folder, listing, stamps, news = stale
        listing.file_stamps, settled = None, True
        for name, stamp in sorted(news.items(), key=lambda item: item[1][2] if item[1] else 0):  # smallest first
            if abandoned.is_set():
                return
            path, sure = folder + name, not stamp or self._is_settled(stamp)
            if not stamp:
                version = ""
            elif listing.ignored[name] and not self._has_room_for_ignored(path, stamp[2]):
                version = f"ignored {stamp[1]} {stamp[2]:x}"
            elif (known := self._read.get(path)) and known[0] == stamp:
                version = known[1]
            else:
                version = version_of(self._root + path, self._blobs, self._largest_bytes)
                self._read[path] = stamp if sure else (0, 0, stamp[2]), version
                self._unsaved += 1
            if version:
                listing.versions[path], listing.known[name] = version, stamp if sure else (0, 0, 0)
            else:
                listing.versions.pop(path, None)
                listing.known.pop(name, None)
            listing.unrecorded.pop(path, None)
            if kind(version) in ("ignored", "large"):
                with suppress(OSError):
                    status = os.lstat(self._root + path)
                    listing.unrecorded[path] = Unrecorded(status.st_ino, status.st_mtime_ns)
            settled &= sure
        listing.file_stamps = stamps if settled else None

    def _has_room_for_ignored(self, path: str, byte_count: int) -> bool:
        """A small ignored file, such as .env, is often the only copy. A build's thousands must not fill the store."""
        if (
            byte_count > _LARGEST_IGNORED_BYTES
            or self._copied_of_ignored[path] + byte_count > _MOST_BYTES_OF_ONE_IGNORED
            or self._ignored_bytes + byte_count > _MOST_IGNORED_BYTES
        ):
            return False
        self._copied_of_ignored[path] += byte_count
        self._ignored_bytes += byte_count
        return True

    def _load(self) -> dict[str, tuple[Stamp, str]]:
        """What an earlier process read, as far as its blobs are still intact."""
        try:
            file = stamps_file(self._blobs, str(self._workspace.root))
            rows = json.loads(file.read_bytes()) if file else []
            there = self._blobs.hold({blob_of(row[4]) for row in rows})
            return {row[0]: ((row[1], row[2], row[3]), row[4]) for row in rows if blob_of(row[4]) in there}
        except (OSError, ValueError, TypeError, AttributeError):
            return {}

    def _save(self, tree: dict[str, str]) -> None:
        read, self._unsaved = self._read or {}, 0
        rows = [(path, *stamp, version) for path, (stamp, version) in read.items() if path in tree and blob_of(version)]
        if file := stamps_file(self._blobs, str(self._workspace.root)):
            with suppress(OSError):  # It only saves time.
                write_private(file, json.dumps(rows).encode(), sync=False)


def _stamps(names: list[str], folder: int) -> list[Stamp | None]:
    try:
        return [_stamp(os.lstat(name, dir_fd=folder)) for name in names]
    except FileNotFoundError:  # one has just gone
        half = len(names) // 2
        return _stamps(names[:half], folder) + _stamps(names[half:], folder) if half else [None]


def _ignored_folder(path: str) -> tuple[str, Unrecorded]:
    status = os.lstat(path)
    if path.endswith("/.git"):
        return git_version(Path(path)), Unrecorded(status.st_ino, status.st_mtime_ns, git_sample(Path(path)))
    sample = sample_of(path)
    return not_kept("ignored", status, [sample]), Unrecorded(status.st_ino, status.st_mtime_ns, sample)
