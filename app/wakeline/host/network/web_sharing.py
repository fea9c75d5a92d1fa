"""The gateway that shares a host's sessions with browsers. It lies above the host, which is told how to start it."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from wakeline.core.confirmation import Confirm
from wakeline.core.web_address import Listening, WebLink
from wakeline.host.handle.workspace import WorkspaceHandle


class Web(Protocol):
    """A gateway that is listening."""

    wanted: Listening

    def link(self, workspace: WorkspaceHandle, session_id: str) -> WebLink: ...

    async def close(self) -> None: ...


class WebSharing:
    def __init__(self, start: Callable[[WorkspaceHandle, Listening, Confirm | None], Awaitable[Web]] | None) -> None:
        """`start` is given a `Confirm`, to which the gateway puts questions such as whether to trust a folder."""
        self.start = start
        self.running: Web | None = None

    async def stop(self) -> None:
        if web := self.running:
            self.running = None
            await web.close()
