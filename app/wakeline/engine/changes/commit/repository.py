"""Running git for a commit. Each call waits for a process, so make it from a thread."""

import hashlib
import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from wakeline.config.workspace.git import git_folder
from wakeline.core.errors import UsageError
from wakeline.core.text import one_line

FILE_MODE, EXECUTABLE_MODE, LINK_MODE = "100644", "100755", "120000"
_TIMEOUT_S = 120
_BARE_DIFFS = ("--format=", "--unified=0", "--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature")
_MOST_STASHES = 20
_RECENT = "1 month ago"
_MOST_ERROR_CHARACTERS = 400
_UNFINISHED = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
_STOPPED_REBASE = ("rebase-merge/stopped-sha", "rebase-apply")
_CRLF = b"\r\n"


class Entry(NamedTuple):
    """A file in a commit or in the index."""

    mode: str
    object_id: str

    def holds(self, data: bytes) -> bool:
        blob = b"blob %d\0%b" % (len(data), data)
        return hashlib.sha1(blob, usedforsecurity=False).hexdigest() == self.object_id


@dataclass(frozen=True, slots=True)
class Repository:
    """Paths here start at the repository's top, which may lie above the workspace."""

    top: Path
    folder: Path  # git's own
    environment: Mapping[str, str]

    @classmethod
    def around(cls, workspace: Path, environment: Mapping[str, str]) -> "Repository":
        folder = git_folder(workspace)
        if not folder:
            raise UsageError("This folder is in no git repository. `!git init` makes one.")
        top = cls(workspace, folder, environment).run("rev-parse", "--show-toplevel").removesuffix(b"\n")
        return cls(Path(os.fsdecode(top)).resolve(), folder, environment)

    def run(self, *arguments: str, stdin: bytes = b"", may_find_nothing: bool = False) -> bytes:
        """Return what git prints. With `may_find_nothing`, an exit code of 1 is no failure."""
        try:
            result = subprocess.run(
                ["git", *arguments],
                cwd=self.top,
                env=self.environment,
                input=stdin,
                capture_output=True,
                timeout=_TIMEOUT_S,
                start_new_session=True,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise UsageError(f"git could not be run ({error}).") from None
        if result.returncode and not (may_find_nothing and result.returncode == 1):
            raise UsageError(f"git failed: {one_line(result.stderr.decode(errors='replace'), _MOST_ERROR_CHARACTERS)}")
        return result.stdout

    def head(self) -> str:
        """Return the id of the commit that is checked out, or "" if there is none yet."""
        return self.run("rev-parse", "--quiet", "--verify", "HEAD", may_find_nothing=True).decode().strip()

    def require_nothing_unfinished(self) -> None:
        for marker, operation in _UNFINISHED.items():
            if (self.folder / marker).exists():
                raise UsageError(f"A {operation} is under way, and a commit would end it. Finish it with git first.")
        is_stopped_to_edit = (self.folder / "rebase-merge/amend").exists()
        if not is_stopped_to_edit and any((self.folder / marker).exists() for marker in _STOPPED_REBASE):
            raise UsageError("A rebase is under way, and a commit would split its step. Finish it with git first.")
        if (self.folder / "index.lock").exists():
            raise UsageError(f"Another git seems to be at work here. If none is, delete {self.folder / 'index.lock'}.")

    def files_in(self, commit: str) -> dict[str, Entry]:
        listing = self.run("ls-tree", "-r", "-z", commit) if commit else b""
        return {path: Entry(mode, object_id) for (mode, _, object_id), path in _rows(listing)}

    def staged_files(self) -> dict[str, Entry]:
        files = {}
        for (mode, object_id, stage), path in _rows(self.run("ls-files", "--stage", "-z")):
            if stage != "0":
                raise UsageError(f"git has a conflict in {one_line(path)}. Resolve it first.")
            files[path] = Entry(mode, object_id)
        return files

    def ignored(self, paths: Iterable[str]) -> set[str]:
        listing = b"".join(os.fsencode(f"./{path}\0") for path in paths)  # A leading colon would be read as an option.
        found = self.run("check-ignore", "--stdin", "-z", stdin=listing, may_find_nothing=True)
        return {os.fsdecode(path).removeprefix("./") for path in found.split(b"\0") if path}

    def contents(self, path: str, entry: Entry, *, like: bytes) -> bytes:
        """Return a file as git would check it out, with the line endings of `like` if git takes those for the same."""
        if entry.holds(like):  # It usually does, which saves a process for each of what may be thousands of files.
            return like
        if entry.mode == LINK_MODE:
            return self.run("cat-file", "blob", entry.object_id)
        data = self.run("cat-file", "--filters", f"--path={path}", entry.object_id)
        if b"\n" not in like or (_CRLF in like) == (_CRLF in data):
            return data
        converted = data.replace(b"\n", _CRLF) if _CRLF in like else data.replace(_CRLF, b"\n")
        object_id = self.run("hash-object", f"--path={path}", "--stdin", stdin=converted).decode().strip()
        return converted if object_id == entry.object_id else data

    def store(self, path: str, mode: str, data: bytes, *, replacing: Entry | None) -> Entry:
        is_stored_as_it_is = mode == LINK_MODE or (_CRLF in data and self._keeps_crlf(path, replacing))
        filters = "--no-filters" if is_stored_as_it_is else f"--path={path}"
        return Entry(mode, self.run("hash-object", "-w", filters, "--stdin", stdin=data).decode().strip())

    def _keeps_crlf(self, path: str, entry: Entry | None) -> bool:
        """Tell whether a file is in git with CRLF. `git add` leaves those endings, but hash-object would not."""
        if not entry or entry.mode not in (FILE_MODE, EXECUTABLE_MODE):
            return False
        if _CRLF not in self.run("cat-file", "blob", entry.object_id):
            return False
        fields = self.run("check-attr", "-z", "filter", "ident", "working-tree-encoding", "--", path).split(b"\0")
        return set(fields[2::3]) <= {b"unspecified", b"unset"}  # Otherwise more than its endings is converted.

    def tracks_modes(self) -> bool:
        return self.run("config", "--type=bool", "--default=true", "core.fileMode").strip() == b"true"

    def lines_once_committed(self, path: str) -> set[str]:
        """Return the lines that recent commits have taken out of a file, without their indentation."""
        if not self.head():
            return set()
        return _lines_with("-", self.run("log", f"--since={_RECENT}", *_BARE_DIFFS, "--", f":(literal){path}"))

    def stashed_lines(self) -> set[str]:
        """Return the lines that the latest stashes add, without their indentation."""
        return _lines_with("+", self.run("stash", "list", f"-{_MOST_STASHES}", "--first-parent", "-m", *_BARE_DIFFS))

    def recent_messages(self, most: int) -> list[str]:
        if not self.head():
            return []
        log = self.run("log", "-z", f"-{most}", "--no-merges", "--no-show-signature", "--format=%B")
        return [message.strip() for message in log.decode(errors="replace").split("\0") if message.strip()]


def _lines_with(sign: str, diffs: bytes) -> set[str]:
    return {line[1:].strip() for line in diffs.decode(errors="surrogateescape").split("\n") if line.startswith(sign)}


def _rows(listing: bytes) -> Iterable[tuple[list[str], str]]:
    for row in filter(None, listing.split(b"\0")):
        fields, _, path = row.partition(b"\t")
        yield fields.decode().split(), os.fsdecode(path)
