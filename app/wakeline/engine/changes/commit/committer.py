"""Making the commit, from an index of its own, so that nothing that the user has staged goes with it."""

import os
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from wakeline.core.errors import WakelineError
from wakeline.engine.changes.commit.contents import Entries
from wakeline.engine.changes.commit.repository import Entry, Repository

_POLL_S = 0.05
_MOST_OUTPUT_CHARACTERS = 4000
# One process does both, and outlives us. Were we killed between them, the index would hold the commit's reverse.
_COMMIT_AND_UPDATE_INDEX = """
GIT_INDEX_FILE="$1/index" git commit --quiet --file="$1/message" &&
git update-index -z --index-info < "$1/entries"
"""


@dataclass(frozen=True, slots=True)
class Commit:
    id: str
    changed_by_hooks: list[str]
    output: str  # What the hooks printed.


class CommitError(WakelineError):
    """git, or one of its hooks, refused the commit."""


def commit(repository: Repository, entries: Entries, message: str, abandoned: threading.Event) -> Commit:
    parent = repository.head()
    with tempfile.TemporaryDirectory(prefix="wakeline-commit-") as name:
        folder = Path(name)
        _prepare_index(repository, folder / "index", parent, entries.commit)
        (folder / "message").write_text(message, encoding="utf-8", errors="replace")
        (folder / "entries").write_bytes(_index_info(entries.staged, parent))
        has_ended_well = _run_git(repository, folder, abandoned)
        output = (folder / "output").read_text(errors="replace").strip()[-_MOST_OUTPUT_CHARACTERS:]
    made = repository.head()
    if made == parent:
        raise CommitError(f"Nothing was committed.\n{output}".strip())

    intended = repository.files_in(parent) | entries.commit
    committed = repository.files_in(made)
    by_hooks = sorted(path for path in {*intended, *committed} if intended.get(path) != committed.get(path))
    if by_hooks or not has_ended_well:
        staged = repository.staged_files() | entries.staged
        unstaged = {path: committed.get(path) for path in by_hooks if staged.get(path) == intended.get(path)}
        _update_index(repository, entries.staged | unstaged, made)
    return Commit(made, by_hooks, output)


def _prepare_index(repository: Repository, index: Path, parent: str, entries: Mapping[str, Entry | None]) -> None:
    with suppress(FileNotFoundError):  # The copy knows which files are unchanged, so git need not read them all.
        shutil.copy2(repository.folder / "index", index)
    apart = replace(repository, environment={**repository.environment, "GIT_INDEX_FILE": str(index)})
    apart.run("read-tree", *(("--reset", parent) if parent else ("--empty",)))
    apart.run("update-index", "-z", "--index-info", stdin=_index_info(entries, parent))


def _update_index(repository: Repository, entries: Mapping[str, Entry | None], made: str) -> None:
    try:
        repository.run("update-index", "-z", "--index-info", stdin=_index_info(entries, made))
    except WakelineError as error:
        advice = "`git reset` brings the index up to date, and unstages what you had staged."
        raise CommitError(
            f"Commit {made[:8]} was made, but git's index does not know of it. {error} {advice}"
        ) from None


def _index_info(entries: Mapping[str, Entry | None], some_id: str) -> bytes:
    """Write entries as `git update-index` reads them. A removal has mode 0, and any id of the right length."""
    removals = [f"0 {some_id}\t{path}\0" for path, entry in entries.items() if not entry and some_id]
    additions = [f"{entry.mode} {entry.object_id}\t{path}\0" for path, entry in entries.items() if entry]
    return os.fsencode("".join([*removals, *additions]))


def _run_git(repository: Repository, folder: Path, abandoned: threading.Event) -> bool:
    """Commit, for as long as the hooks take or until nobody waits any more. Tell whether all went well."""
    with (folder / "output").open("wb") as output:
        process = subprocess.Popen(
            ["/bin/sh", "-c", _COMMIT_AND_UPDATE_INDEX, "sh", folder],
            cwd=repository.top,
            env=repository.environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    while process.poll() is None:
        if abandoned.wait(_POLL_S):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)  # git removes its locks when it is asked to end.
            process.wait()
    return process.returncode == 0
