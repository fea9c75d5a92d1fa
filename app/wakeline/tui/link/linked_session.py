"""A session's handle, for widgets and screens. They run on the app's thread, and the handle lives on the host's."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from wakeline.tui.link.host_thread import HostThread

if TYPE_CHECKING:  # The host is imported only after the first frame.
    from wakeline.core.commands import SessionCommand
    from wakeline.host.display.files import Files
    from wakeline.host.handle.handle import Outcome, SessionHandle

T = TypeVar("T")


class LinkedSession:
    """A linked session stays with its session when the app moves on to another."""

    def __init__(self, handle: "SessionHandle", thread: HostThread) -> None:
        self.id = handle.id
        self._handle = handle
        self._thread = thread

    async def ask(self, request: Callable[["SessionHandle"], Awaitable[T]]) -> T:
        """Call one of the handle's reading methods on the host's thread."""
        return await self._thread.run(lambda: request(self._handle))

    async def send(self, command: "SessionCommand") -> "Outcome":
        """Have a command carried out. It is finished even if the screen that sent it closes first."""
        return await asyncio.shield(self.ask(lambda handle: handle.send(command)))

    async def take_back(self, seq: int | None) -> str:
        """Take a queued message out of the queue, or all of them, and return their text."""
        from wakeline.core.commands import TakeBack  # The first frame does not need the commands.

        return (await self.send(TakeBack(seq))).draft

    async def files(self) -> "Files":
        async def browser(handle: "SessionHandle") -> "Files":
            return handle.files.browser()

        return await self.ask(browser)
