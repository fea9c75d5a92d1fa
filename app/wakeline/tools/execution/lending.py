"""Noticing that a user's command needs their terminal, and joining the two until it ends."""

import asyncio
import os
import signal
import socket
import termios
import threading
import tty
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import cast

from wakeline.core.cancellation import postpone_cancellation
from wakeline.core.terminal import Loan, Terminal
from wakeline.tools.execution.jobs import Foreground
from wakeline.tools.execution.keyboard import Keyboard
from wakeline.tools.execution.terminal_output import TerminalOutput

_POLL_S = 0.05
_USUAL_MODES = termios.ICANON | termios.ECHO
_LEAVE_ALTERNATE_SCREEN = b"\x1b[?1049l"


@asynccontextmanager
async def lending_when_needed(command: Foreground, limit: asyncio.Timeout) -> AsyncIterator[None]:
    """Lend the user's terminal to a command that they typed, if it needs one while the block runs.

    That lifts its time limit, as a person is then at work.
    """
    shell = command.shell
    terminal = shell.context.terminal
    keyboard = shell.keyboard
    if not (terminal and keyboard and isinstance(shell.output, TerminalOutput)):
        yield
        return
    relay = _Relay(keyboard, shell.output)

    async def lend() -> None:
        while not (command.is_given_terminal or relay.is_needed(leader=shell.process.pid)):
            await asyncio.sleep(_POLL_S)
        if shell.process.returncode is None and not limit.expired():
            limit.reschedule(None)
            with suppress(ProcessLookupError):
                os.kill(shell.process.pid, signal.SIGURG)  # It may not be in the foreground yet.
            await relay.join(terminal, shell.context.secrets.mask(command.watched.original))

    lending = asyncio.create_task(lend())
    try:
        yield
    finally:
        lending.cancel()
        await postpone_cancellation(relay.end(has_exited=shell.exited.is_set()))
        keyboard.close()
        shell.keyboard = None  # If it goes on as a job, the model cannot type to it.


class _Relay(asyncio.Protocol):
    """Our end of a loan's connection. It passes keys to the command, and the command's output back."""

    def __init__(self, keyboard: Keyboard, output: TerminalOutput) -> None:
        self._keyboard = keyboard
        self._output = output
        self._connection: asyncio.Transport | None = None
        self._is_over = threading.Event()

    def is_needed(self, leader: int) -> bool:
        """Tell whether the command has tried to read its terminal, has changed its modes or has taken the screen."""
        descriptor = self._keyboard.our_end.fileno()
        try:
            is_in_foreground = os.tcgetpgrp(descriptor) not in (0, leader)  # See session_leader.py.
            modes = termios.tcgetattr(descriptor)[tty.LFLAG]
        except (OSError, termios.error):
            return False
        return is_in_foreground or modes & _USUAL_MODES != _USUAL_MODES or self._output.has_screen

    async def join(self, terminal: Terminal, command: str) -> None:
        loop = asyncio.get_running_loop()

        def resize(size: os.terminal_size) -> None:
            loop.call_soon_threadsafe(self._keyboard.resize, size)

        ours, theirs = socket.socketpair()
        try:
            await loop.connect_accepted_socket(lambda: self, ours)
        except asyncio.CancelledError:
            theirs.close()
            raise
        terminal.lend(Loan(command, theirs, resize, self._is_over))

    async def end(self, *, has_exited: bool) -> None:
        """Give the terminal back. A command that has exited may have last words still to be passed on."""
        self._is_over.set()
        self.resume_writing()
        if self._connection and has_exited:
            await self._output.wait_for_close()
        if self._connection:
            if self._output.has_screen:
                self._connection.write(_LEAVE_ALTERNATE_SCREEN)
            self._connection.close()
        self._output.copy_to = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._connection = cast(asyncio.Transport, transport)
        self._connection.write(self._output.recent)  # Its question has been printed already.
        self._output.copy_to = self._connection.write

    def connection_lost(self, exc: Exception | None) -> None:
        self._connection = None
        self._output.copy_to = None
        self.resume_writing()

    def data_received(self, data: bytes) -> None:
        self._keyboard.send(data)

    def pause_writing(self) -> None:
        """Hold the command back while the user's terminal cannot keep up."""
        if self._output.source and not self._is_over.is_set():
            self._output.source.pause_reading()

    def resume_writing(self) -> None:
        if self._output.source:
            self._output.source.resume_reading()
