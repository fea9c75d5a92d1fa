"""The text in the terminal's prompt, kept on disk so that it outlasts the app."""

import fcntl
import hashlib
import logging
import os
import threading
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, NamedTuple

from wakeline.config.disk.private_files import make_private_folder, write_private
from wakeline.core.secrets import Secrets
from wakeline.host.storage.prompt_history import holds_a_secret

log = logging.getLogger(__name__)

_BETWEEN_WRITES_S = 0.2
_LAST_WRITE_TIMEOUT_S = 5
_LONGEST_DRAFT = 1_000_000  # characters


class _Claim(NamedTuple):
    """A draft file that this app uses, with the lock that it holds on it."""

    path: Path
    lock: IO[str]


class DraftKeeper:
    """Writes the draft from a thread of its own.

    A workspace has numbered draft files, each with a lock. A running app holds the lock of the one that it uses, so a
    file whose lock is free was left by an app that has ended. The lock names the session that the draft was typed in.
    """

    def __init__(self) -> None:
        self.secrets = Secrets()
        self.session_id = ""  # of the session in which the user types
        self._text = ""
        self._written = ""
        self._stem: Path | None = None  # of this workspace's files
        self._claim: _Claim | None = None
        self._disk_lock = threading.Lock()
        self._changes: SimpleQueue[None] = SimpleQueue()  # Unlike an Event, it is safe in a signal handler.
        self._closing = False
        self._thread = threading.Thread(target=self._keep_writing, name="draft", daemon=True)

    def keep(self, text: str) -> None:
        """Note the prompt's text. This never waits, and any thread may call it."""
        self._text = text
        self._changes.put(None)

    def enter(self, folder: Path, workspace: Path) -> str:
        """Keep the draft for this workspace from now on. Return the latest that an ended app left there, if any."""
        stem = folder / "drafts" / hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16]
        if stem == self._stem:
            return ""
        if not self._stem:
            self._thread.start()
        with self._disk_lock:
            self._stem = stem
            self._written = ""
            try:
                self._give_up_claim()
                newest_first = sorted(stem.parent.glob(f"{stem.name}-*.txt"), key=_modified_at, reverse=True)
                if path := self._claim_one(newest_first, holding_a_draft=True):
                    self._written = path.read_bytes().decode(errors="replace")
            except OSError as error:
                log.warning("No draft was restored: %s", error)
            self._text = self._text or self._written
            self._changes.put(None)
            return self._written

    def close(self) -> None:
        """Write what has not been written yet."""
        self._closing = True
        self._changes.put(None)
        if self._thread.is_alive():
            self._thread.join(_LAST_WRITE_TIMEOUT_S)
        if self._claim:
            self._claim.lock.close()

    def _keep_writing(self) -> None:
        while not self._closing:
            self._changes.get()
            self._let_changes_gather()
            self._save()
        self._save()

    def _let_changes_gather(self) -> None:
        """Wait for more typing. An empty draft does not wait, or a sent message could come back after a crash."""
        deadline = time.monotonic() + _BETWEEN_WRITES_S
        with suppress(Empty):
            while self._text and not self._closing:
                left_s = deadline - time.monotonic()
                if left_s <= 0:
                    return
                self._changes.get(timeout=left_s)

    def _save(self) -> None:
        with self._disk_lock:
            text = self._text
            if text == self._written:
                return
            try:
                if not text.strip() or len(text) > _LONGEST_DRAFT or holds_a_secret(text, self.secrets):
                    self._give_up_claim()
                elif path := self._own_file():
                    path.with_suffix(".lock").write_text(self.session_id)
                    write_private(path, text.encode(errors="replace"))
                self._written = text
            except OSError as error:
                log.warning("The draft was not saved: %s", error)

    def _own_file(self) -> Path | None:
        if self._claim:
            return self._claim.path
        numbered_paths = (Path(f"{self._stem}-{number}.txt") for number in count(1))
        return self._claim_one(numbered_paths, holding_a_draft=False)

    def _claim_one(self, paths: Iterable[Path], *, holding_a_draft: bool) -> Path | None:
        """Lock the first of these files that no running app has, and that holds a draft or none, as asked."""
        for path in paths:
            make_private_folder(path.parent)
            lock = path.with_suffix(".lock").open("a")
            if _try_to_lock(lock) and path.exists() == holding_a_draft:
                self._claim = _Claim(path, lock)
                return path
            lock.close()
        return None

    def _give_up_claim(self) -> None:
        if self._claim:
            path, lock = self._claim
            path.unlink(missing_ok=True)
            lock.close()
            self._claim = None


def forget_drafts(folder: Path, session_id: str, sent: Collection[str]) -> None:
    """Remove the drafts that were left in the session, or that repeat a message `sent` there. A running app's stays."""
    for path in folder.glob("drafts/*.txt"):
        with suppress(FileNotFoundError), path.with_suffix(".lock").open("a+") as lock:
            if not _try_to_lock(lock):
                continue
            lock.seek(0)
            if lock.read() == session_id or path.read_bytes().decode(errors="replace").strip() in sent:
                path.unlink()
                lock.truncate(0)


def _try_to_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _modified_at(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:  # Its app has just sent it.
        return 0
