"""Following what a process prints."""

import asyncio
import codecs
from contextlib import suppress

from wakeline.core.secrets import MaskedStream
from wakeline.tools.execution.capture import Capture
from wakeline.tools.execution.context import ExecutionContext
from wakeline.tools.execution.long_output import fit
from wakeline.tools.execution.terminal_text import without_escapes, without_terminal_codes

_SHOW_EVERY_S = 0.1
_MOST_SHOWN_BYTES = 16_000  # No more is shown at a time. A flood is sampled, as nobody could read it.
_WAIT_FOR_CLOSE_S = 0.5


class LiveOutput(asyncio.Protocol):
    """Captures what a process prints, and shows it to the user as it comes."""

    def __init__(self, context: ExecutionContext) -> None:
        self.capture = Capture(context.secrets)  # It has what has not been taken yet.
        self.whole: Capture | None = None  # For a job, this has what has been taken too.
        self.closed = asyncio.Event()
        self._context = context
        self._unshown = bytearray()
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._masked = MaskedStream(context.secrets, is_output=True)
        self._showing: asyncio.Task[None] | None = None
        self._listening = True
        self._is_shown = True

    def follow_as_job(self) -> None:
        """Hold on to what is taken, and show no more, since no call will be there to show it under."""
        self.whole = self.capture.copy()
        self._stop_showing()

    def data_received(self, data: bytes) -> None:
        if not self._listening:
            return
        self.capture.add(data)
        if self.whole:
            self.whole.add(data)
        if not self._is_shown:
            return
        self._unshown += data
        if len(self._unshown) > _MOST_SHOWN_BYTES:
            self._skip_ahead()
        if not self._showing or self._showing.done():
            self._showing = asyncio.create_task(self._show())

    def _skip_ahead(self) -> None:
        """Drop all but the latest whole lines that are yet to be shown, and what was held back for masking."""
        self._masked = MaskedStream(self._context.secrets, is_output=True)
        _, _, whole_lines = self._unshown[-_MOST_SHOWN_BYTES:].partition(b"\n")
        self._unshown = bytearray(b"\n" + whole_lines)

    async def _show(self) -> None:
        while self._unshown:
            await asyncio.sleep(_SHOW_EVERY_S)
            piece = without_escapes(self._decoder.decode(self._unshown))  # A colour may begin within a secret.
            self._unshown = bytearray()
            if text := await asyncio.to_thread(self._masked.feed, piece):  # Masking looks for new secret files.
                self._context.on_output(without_terminal_codes(text))

    def _stop_showing(self) -> None:
        self._is_shown = False
        if self._showing:
            self._showing.cancel()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()

    async def wait_for_close(self) -> None:
        """Wait only a moment for the pipe to close, since a child in the background may hold it for ever."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.closed.wait(), _WAIT_FOR_CLOSE_S)

    def take(self) -> Capture:
        """Return the output since the last time. Nothing more is added to it."""
        taken = self.capture
        self.capture = taken.continuation()
        return taken

    async def finish(self) -> str:
        """Return the output of a process that has ended."""
        await self.wait_for_close()
        return await self.end()

    async def end(self) -> str:
        """Return the output so far, and drop any that comes later."""
        self.stop_listening()
        return await fit(self.take(), self._context)

    async def so_far(self) -> str:
        """Return the output so far, and leave it to be taken."""
        return await fit(self.capture.copy(), self._context)

    def stop_listening(self) -> None:
        self._listening = False
        self._stop_showing()
