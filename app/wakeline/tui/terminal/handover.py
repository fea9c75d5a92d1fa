"""When the app gives up its terminal, and the care that a key reaches only what it was meant for."""

import asyncio
import os
import time

from textual.app import App

from wakeline.core.terminal import Loan
from wakeline.tui.composer.prompt import Prompt
from wakeline.tui.link.messages import TerminalWanted
from wakeline.tui.terminal.device import KEYBOARD, stop_until_foreground, terminal_size

_CHAT_MARGIN_COLUMNS = 14
_FEWEST_COLUMNS = 40
_MOST_COLUMNS = 80
_PAUSE_IN_TYPING_S = 1.0
_SETTLING_S = 1.0
_POLL_S = 0.05
_NEVER = float("-inf")


class Handover:
    """To the host this is the user's `Terminal`, whose sizes and `lend` any thread may use."""

    def __init__(self, app: App[None], prompt: Prompt) -> None:
        self._app = app
        self._prompt = prompt
        self._keyed_at = _NEVER
        self.settled_at = _NEVER  # Until this time, a key may still be meant for what had the terminal.

    @property
    def is_possible(self) -> bool:
        return not self._app.is_headless and os.isatty(KEYBOARD)

    @property
    def size(self) -> os.terminal_size:
        return terminal_size()

    @property
    def size_in_chat(self) -> os.terminal_size:
        columns, rows = self.size
        return os.terminal_size((min(max(columns - _CHAT_MARGIN_COLUMNS, _FEWEST_COLUMNS), _MOST_COLUMNS), rows))

    def lend(self, loan: Loan) -> None:
        if not self._app.post_message(TerminalWanted(loan)):
            loan.connection.close()

    def note_key(self) -> None:
        self._keyed_at = time.monotonic()

    @property
    def _is_in_mid_sentence(self) -> bool:
        """Whether a message is being typed. What has only just been begun may be a password, typed a little early."""
        a_moment_ago = time.monotonic() - _PAUSE_IN_TYPING_S
        return bool(self._prompt.text) and self._prompt.begun_at < a_moment_ago < self._keyed_at

    async def serve(self, loan: Loan) -> None:
        """Give the command the terminal, though not in mid-sentence. The host works on while the app stands still."""
        from wakeline.tui.terminal.relay import relay  # The first frame does not need it.

        with loan.connection:
            while self._is_in_mid_sentence:
                await asyncio.sleep(_POLL_S)
            if loan.is_over.is_set():
                return
            with self._app.suspend():
                relay(loan)
        self.settled_at = time.monotonic() + _SETTLING_S

    def suspend(self) -> None:
        with self._app.suspend():
            stop_until_foreground()
        self.settled_at = time.monotonic() + _SETTLING_S
