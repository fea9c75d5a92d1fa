"""Text that is piped in beside a prompt."""

import asyncio
import os
import select
import stat
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future

from wakeline.core.errors import UsageError
from wakeline.core.text import size

WAIT_S = 2
_MOST_ANSWER_BYTES = 10_000_000


async def read_piped(most_bytes: int) -> bytes | None:
    """None if nothing has come in time. Whatever starts a script may leave it a pipe that it never writes to."""
    try:
        descriptor = sys.stdin.fileno()
        if stat.S_ISCHR(os.fstat(descriptor).st_mode):  # a terminal, or /dev/null
            return b""
    except (AttributeError, OSError, ValueError):  # There is no standard input.
        return b""
    outcome: Future[bytes | None] = Future()

    def read() -> None:
        data = bytearray()
        try:
            if not select.select([descriptor], [], [], WAIT_S)[0]:
                return outcome.set_result(None)
            while len(data) <= most_bytes and (piece := os.read(descriptor, 1 << 20)):
                data += piece
        except OSError:
            pass
        return outcome.set_result(bytes(data))

    outcome.set_running_or_notify_cancel()
    threading.Thread(target=read, daemon=True).start()  # One of asyncio's would be waited for after Ctrl+C.
    data = await asyncio.wrap_future(outcome)
    if data and len(data) > most_bytes:
        raise UsageError(f"Standard input is over the limit of {size(most_bytes)} for an attachment.")
    return data


class PipedLines:
    """For answering questions. Nothing is read until one is asked."""

    def __init__(self) -> None:
        self._lines: Iterator[str] | None = None

    async def next(self) -> str | None:
        if self._lines is None:
            piped = await read_piped(_MOST_ANSWER_BYTES) or b""
            self._lines = filter(str.strip, piped.decode("utf-8-sig", "replace").splitlines())
        return next(self._lines, None)
