"""A command's output: its start and its end, in bounded memory."""

import asyncio
import codecs
import re
from contextlib import suppress

from wakeline.core.secrets import MaskedStream, Secrets
from wakeline.core.text import size
from wakeline.tools.execution.context import ExecutionContext

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[()][0-9A-Z]|[=>78])")
_MARGIN_BYTES = 8000  # This much is kept past each cut until secrets are masked, so that no cut leaves half of one.
_SHOW_EVERY_S = 0.1
_MOST_SHOWN_BYTES = 16_000  # No more is shown at a time. A flood is sampled, as nobody could read it.
_WAIT_FOR_CLOSE_S = 0.5


def without_terminal_codes(text: str) -> str:
    """Return text as a terminal would leave it: without colours, and with a progress bar only in its last state."""
    lines = _ESCAPES.sub("", text).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


class Capture:
    """Keeps as much of the start and the end of some output as fits in `room` characters."""

    def __init__(self, room: int, secrets: Secrets) -> None:
        self._head_size = room // 3
        self._tail_size = room - self._head_size  # The end gets more, since failures are reported there.
        self._secrets = secrets
        self._head = bytearray()
        self._tail = bytearray()
        self.total_bytes = 0

    def add(self, data: bytes) -> None:
        self.total_bytes += len(data)
        space = self._head_size + _MARGIN_BYTES - len(self._head)
        self._head += data[:space]
        self._tail += data[space:]
        del self._tail[: -(self._tail_size + _MARGIN_BYTES)]

    def text(self) -> str:
        """Return the output with its secrets masked, and a note in place of what does not fit."""
        has_everything = self.total_bytes == len(self._head) + len(self._tail)
        if not has_everything:
            return self._join(self._head_without_margin(), self._tail_without_margin())
        whole = self._readable(self._head + self._tail)
        if len(whole) > self._head_size + self._tail_size:
            return self._join(whole, whole)
        return whole.strip("\n")

    def _readable(self, data: bytearray) -> str:
        return self._secrets.mask_output(without_terminal_codes(data.decode(errors="replace")))

    def _head_without_margin(self) -> str:
        # Masking shortens the text, so a margin is measured after it.
        head = self._readable(self._head)
        margin = self._readable(self._head[-_MARGIN_BYTES:])
        return head[: max(len(head) - len(margin), 0)]

    def _tail_without_margin(self) -> str:
        margin = self._readable(self._tail[:_MARGIN_BYTES])
        return self._readable(self._tail)[len(margin) :]

    def _join(self, start: str, end: str) -> str:
        head = start[: self._head_size]
        tail = end[-self._tail_size :]
        left_out = size(self.total_bytes - len(head.encode()) - len(tail.encode()))
        advice = "To see it, send the output to a file and search that, or filter it with grep, head or tail"
        return f"{head}\n[… {left_out} left out, of {self.total_bytes:,} bytes. {advice}. …]\n{tail}".strip("\n")


class LiveOutput(asyncio.Protocol):
    """Captures what a process prints, and shows it to the user as it comes."""

    def __init__(self, context: ExecutionContext) -> None:
        self.capture = Capture(context.room, context.secrets)
        self.closed = asyncio.Event()
        self._context = context
        self._unshown = bytearray()
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._masked = MaskedStream(context.secrets, is_output=True)
        self._timer: asyncio.TimerHandle | None = None
        self._listening = True

    def data_received(self, data: bytes) -> None:
        if not self._listening:
            return
        self.capture.add(data)
        self._unshown += data
        if len(self._unshown) > _MOST_SHOWN_BYTES:
            self._skip_ahead()
        if not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_SHOW_EVERY_S, self._show)

    def _skip_ahead(self) -> None:
        """Drop all but the latest whole lines that are yet to be shown, and what was held back for masking."""
        self._masked = MaskedStream(self._context.secrets, is_output=True)
        _, _, whole_lines = self._unshown[-_MOST_SHOWN_BYTES:].partition(b"\n")
        self._unshown = bytearray(b"\n" + whole_lines)

    def _show(self) -> None:
        text = self._masked.feed(self._decoder.decode(self._unshown))
        self._unshown = bytearray()
        self._timer = None
        if text and self._listening:
            self._context.on_output(without_terminal_codes(text))

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()

    async def wait_for_close(self) -> None:
        """Wait only a moment for the pipe to close, since a child in the background may hold it for ever."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.closed.wait(), _WAIT_FOR_CLOSE_S)

    async def finish(self) -> str:
        """Return the output of a process that has ended."""
        await self.wait_for_close()
        return self.end()

    def end(self) -> str:
        """Return the output so far, and drop any that comes later."""
        self._listening = False
        return self.capture.text()
