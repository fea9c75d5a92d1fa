"""Following what a command prints on a terminal that the user's may be joined to."""

import asyncio
import re
from collections.abc import Callable
from typing import cast

from wakeline.core.terminal import Terminal
from wakeline.tools.execution.capture import Capture
from wakeline.tools.execution.context import ExecutionContext
from wakeline.tools.execution.output import LiveOutput
from wakeline.tools.execution.scrollback import text_left_by

# This goes to the alternate screen, where editors and pagers draw, or comes back from it.
_SWITCHES_SCREEN = re.compile(rb"\x1b\[\?(?:\d+;)*(?:1049|1047|47)(?:;\d+)*([hl])")
_UNFINISHED_CODE = re.compile(rb"\x1b(?:\[[0-?]{0,32})?\Z")
_MOST_RECENT_BYTES = 64_000


class TerminalOutput(LiveOutput):
    """It captures nothing of the alternate screen. Keys are never captured, unless the terminal echoes them."""

    def __init__(self, context: ExecutionContext, terminal: Terminal) -> None:
        super().__init__(context)
        self.capture = Capture(context.secrets, to_text=lambda text: text_left_by(text, terminal.size))
        self.took_screen = False  # It has been on the alternate screen at some time.
        self.has_screen = False  # It is there now.
        self.copy_to: Callable[[bytes], object] | None = None
        self.source: asyncio.ReadTransport | None = None
        self._recent = bytearray()
        self._unfinished_code = b""

    @property
    def recent(self) -> bytes:
        """The latest output as it was written, from the start of a line."""
        if len(self._recent) < _MOST_RECENT_BYTES:
            return bytes(self._recent)
        return bytes(self._recent[self._recent.find(b"\n") + 1 :])

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.source = cast(asyncio.ReadTransport, transport)

    def data_received(self, data: bytes) -> None:
        self._recent += data
        del self._recent[:-_MOST_RECENT_BYTES]
        if self.copy_to:
            self.copy_to(data)
        if printed := self._on_main_screen(data):
            super().data_received(printed)

    def _on_main_screen(self, data: bytes) -> bytes:
        data = self._unfinished_code + data
        unfinished = _UNFINISHED_CODE.search(data)
        self._unfinished_code = unfinished[0] if unfinished else b""
        first, *rest = _SWITCHES_SCREEN.split(data.removesuffix(self._unfinished_code))
        kept = [] if self.has_screen else [first]
        for switch, piece in zip(rest[::2], rest[1::2], strict=True):
            self.has_screen = switch == b"h"
            if self.has_screen:
                self.took_screen = True
            else:
                kept.append(piece)
        return b"".join(kept)
