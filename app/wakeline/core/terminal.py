"""Lending the user's terminal to a command that they typed there."""

from collections.abc import Callable
from dataclasses import dataclass
from os import terminal_size
from socket import socket
from threading import Event
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Loan:
    """A command that needs the terminal. Any thread may use this."""

    command: str
    # What comes from it goes to the screen unchanged, and keys go into it. It ends when the terminal is no longer
    # needed. The front end closes it.
    connection: socket
    resize: Callable[[terminal_size], object]
    is_over: Event  # It is set once the command has no more use for the terminal.


class Terminal(Protocol):
    @property
    def size(self) -> terminal_size: ...

    @property
    def size_in_chat(self) -> terminal_size:
        """The size that a command is told of until it is lent the terminal, so that its lines fit the chat."""

    def lend(self, loan: Loan) -> None:
        """Join the terminal to the command as soon as possible. This must not block."""
