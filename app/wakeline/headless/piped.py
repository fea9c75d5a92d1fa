"""Reading what is piped in, however slowly it comes."""

import asyncio
import errno
import os
import select
import stat
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from wakeline.core.errors import UsageError
from wakeline.core.text import one_line, size

NOTICE_AFTER_S = 2
LONGEST_SILENCE_S = 300
_MOST_ANSWER_BYTES = 10_000_000
_READ_BYTES = 1 << 20
_ADVICE = "If nothing will come, give wakeline </dev/null."


class SilenceError(UsageError):
    """Standard input is open, and nothing has come on it for too long."""


class StandardInput:
    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._unread = bytearray()
        self._has_ended = False

    def prompt(self, most_bytes: int) -> str:
        """Read the prompt of `-p -`. The user has said that it will come, so even an idle socket is waited for."""
        if sys.stdin is None:
            return ""
        if sys.stdin.isatty():
            data = sys.stdin.buffer.read(most_bytes)
        else:
            self._read(most_bytes, "Waiting for the prompt to end on standard input.")
            data = bytes(self._unread)
        return data.decode("utf-8-sig", "replace").replace("\r\n", "\n").rstrip("\n")

    async def attachment(self, most_bytes: int) -> bytes | None:
        """Read all that is piped in beside a prompt. Return None if there is no pipe, as with /dev/null."""
        if not self._is_piped():
            return None
        notice = f"Waiting for standard input to end, to attach it to the message. {_ADVICE}"
        await _on_a_thread(lambda: self._read(most_bytes, notice))
        return bytes(self._unread)

    async def answer_to(self, question: str) -> str | None:
        """Return the next line that is not blank as soon as it has come, or None if there is none."""
        notice = f"{one_line(question, 200)}\nWaiting for the answer on standard input. {_ADVICE}"
        while True:
            if b"\n" not in self._unread and self._is_piped():
                try:
                    await _on_a_thread(lambda: self._read(_MOST_ANSWER_BYTES, notice, to_line_end=True))
                except SilenceError as error:  # The run can go on waiting without us.
                    self._tell(str(error))
                    return None
            if not self._unread:
                return None
            text = self._take_line()
            if text.strip():
                return text

    def _take_line(self) -> str:
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode("utf-8-sig", "replace").rstrip("\r")

    def _is_piped(self) -> bool:
        """Tell whether there is more to read from a pipe, a file, or a socket that has something on it."""
        try:
            descriptor = sys.stdin.fileno()
            mode = os.fstat(descriptor).st_mode
        except (AttributeError, OSError, ValueError):  # There is no standard input.
            return False
        if self._has_ended:
            return False
        if stat.S_ISSOCK(mode) and not _is_readable(descriptor, 0):
            # Node.js and service managers leave their children such a socket, and never write to it.
            self._tell("Standard input is a socket with nothing on it, so it is not read.")
            return False
        return stat.S_ISFIFO(mode) or stat.S_ISREG(mode) or stat.S_ISSOCK(mode)

    def _read(self, most_bytes: int, notice: str, *, to_line_end: bool = False) -> None:
        descriptor = sys.stdin.fileno()
        began = last_read = time.monotonic()
        has_told = False
        while not self._has_ended:
            if not has_told and time.monotonic() - began >= NOTICE_AFTER_S:
                self._tell(notice)
                has_told = True
            deadline = last_read + LONGEST_SILENCE_S if has_told else began + NOTICE_AFTER_S
            if _is_readable(descriptor, deadline - time.monotonic()):
                piece = _next_piece(descriptor)
                last_read = time.monotonic()
                self._unread += piece
                self._has_ended = not piece
                if len(self._unread) > most_bytes:
                    raise UsageError(f"Standard input is over the limit of {size(most_bytes)}.")
                if to_line_end and b"\n" in piece:
                    return
            elif has_told:
                raise SilenceError(
                    f"Nothing has come on standard input for {LONGEST_SILENCE_S / 60:g} minutes, and it has not ended. "
                    f"{_ADVICE} If it takes longer, write it to a file first."
                )


def _is_readable(descriptor: int, within_s: float) -> bool:
    readable, _, _ = select.select([descriptor], [], [], max(within_s, 0))
    return bool(readable)


def _next_piece(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, _READ_BYTES)
    except OSError as error:
        if error.errno == errno.EBADF:  # It is open only for writing, as under nohup.
            return b""
        raise UsageError(f"Standard input cannot be read: {error.strerror}.") from None


async def _on_a_thread(work: Callable[[], None]) -> None:
    """Run the work in a thread of our own, since one of asyncio's would be waited for after Ctrl+C."""
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            work()
        except Exception as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(None)

    outcome.set_running_or_notify_cancel()
    threading.Thread(target=run, daemon=True).start()
    await asyncio.wrap_future(outcome)
