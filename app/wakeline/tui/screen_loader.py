"""Importing the screens when the first is wanted, since the first frame needs none."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import TYPE_CHECKING

from textual.app import App

from wakeline.tui.link.host_link import HostLink
from wakeline.tui.link.linked_session import LinkedSession

if TYPE_CHECKING:
    from wakeline.tui.screens.opener import MainWindow, ScreenOpener

_POLL_EVERY_S = 0.01


class ScreenLoader:
    def __init__(self, app: App[None], window: "MainWindow", link: HostLink) -> None:
        self._app = app
        self._window = window
        self._link = link
        self._in_use = 0  # So many screens are open or on their way.

    def with_opener(
        self, use: Callable[["ScreenOpener"], Awaitable[None]], session: LinkedSession | None = None
    ) -> None:
        """Use the screens of that session, or else of the current one."""

        async def run() -> None:
            try:
                # The first import would hold up the keys, so it is made on a thread.
                await asyncio.to_thread(import_module, "wakeline.tui.screens.opener")
                from wakeline.tui.screens.opener import ScreenOpener

                await use(ScreenOpener(self._app, self._window, session or await self._link.current_session()))
            finally:
                self._in_use -= 1

        self._in_use += 1
        self._link.attempt(self._app, run())

    async def wait_until_open(self) -> None:
        """Wait until the screen that a key has asked for is open, or until it is clear that none will be."""
        await self._link.caught_up()
        while self._in_use and len(self._app.screen_stack) == 1:
            await asyncio.sleep(_POLL_EVERY_S)
