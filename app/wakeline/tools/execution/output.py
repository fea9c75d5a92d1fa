"""A command's output: its start and its end, in bounded memory."""

import asyncio
import codecs
import re
from contextlib import suppress

from wakeline.core.secrets import MaskedStream, Secrets
from wakeline.core.text import size
from wakeline.tools.tool import ToolContext

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[()][0-9A-Z]|[=>78])")
_MARGIN = 8000  # kept past each cut until secrets are masked, so that no cut leaves half of one
_SHOW_EVERY_S = 0.1
_MOST_SHOWN_BYTES = 16_000  # at a time: a flood is sampled, as nobody could read it


def plain(text: str) -> str:
    """As a terminal would leave it: without colours, and a progress bar only in its last state."""
    lines = _ESCAPES.sub("", text).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


class Capture:
    def __init__(self, room: int, secrets: Secrets) -> None:
        self._head_size, self._tail_size = room // 3, room - room // 3  # failures are reported at the end
        self._secrets = secrets
        self._head = bytearray()
        self._tail = bytearray()
        self.total = 0

    def add(self, data: bytes) -> None:
        self.total += len(data)
        space = self._head_size + _MARGIN - len(self._head)
        self._head += data[:space]
        self._tail += data[space:]
        del self._tail[: -(self._tail_size + _MARGIN)]

    def _readable(self, data: bytearray) -> str:
        return self._secrets.mask_output(plain(data.decode(errors="replace")))

    def text(self) -> str:
        if self.total == len(self._head) + len(self._tail):
            head = tail = self._readable(self._head + self._tail)
            if len(head) <= self._head_size + self._tail_size:
                return head.strip("\n")
        else:  # Masking shortens the text, so the margins are measured after it.
            head, tail = self._readable(self._head), self._readable(self._tail)
            head = head[: max(len(head) - len(self._readable(self._head[-_MARGIN:])), 0)]
            tail = tail[len(self._readable(self._tail[:_MARGIN])) :]
        head, tail = head[: self._head_size], tail[-self._tail_size :]
        left_out = size(self.total - len(head.encode()) - len(tail.encode()))
        advice = "To see it, send the output to a file and search that, or filter it with grep, head or tail"
        return f"{head}\n[… {left_out} left out, of {self.total:,} bytes. {advice}. …]\n{tail}".strip("\n")


class LiveOutput(asyncio.Protocol):
    def __init__(self, context: ToolContext) -> None:
        self.capture = Capture(context.room, context.secrets)
        self.closed = asyncio.Event()
        self._context = context
        self._unshown = bytearray()
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._masked = MaskedStream(context.secrets, is_output=True)
        self._timer: asyncio.TimerHandle | None = None
        self._listening = True

    def data_received(self, data: bytes) -> None:
        if self._listening:
            self.capture.add(data)
            self._unshown += data
            if len(self._unshown) > _MOST_SHOWN_BYTES:
                self._masked = MaskedStream(self._context.secrets, is_output=True)
                self._unshown = bytearray(b"\n" + self._unshown[-_MOST_SHOWN_BYTES:].partition(b"\n")[2])
            self._timer = self._timer or asyncio.get_running_loop().call_later(_SHOW_EVERY_S, self._show)

    def _show(self) -> None:
        text = self._masked.feed(self._decoder.decode(self._unshown))
        self._unshown, self._timer = bytearray(), None
        if text and self._listening:
            self._context.on_output(plain(text))

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()

    async def finish(self) -> str:
        """Once the shell has gone. A child in the background may hold the pipe for ever, so this hardly waits."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.closed.wait(), 0.5)
        return self.end()

    def end(self) -> str:
        self._listening = False
        return self.capture.text()
