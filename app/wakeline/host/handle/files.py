"""A session's files: browsing them, and what goes with the next message."""

import asyncio
from pathlib import Path

from wakeline.host.display.files import Files
from wakeline.host.session.session import Session
from wakeline.host.slash.views import save_text


class SessionFiles:
    def __init__(self, session: Session) -> None:
        self._session = session

    def browser(self) -> Files:
        """Return a reader of the workspace as the session sees it now. Any thread may use it."""
        return Files(self._session.runtime.workspace, self._session.journal.secrets)

    async def save_text(self, name: str, text: str) -> Path:
        """Write a new file, whose path starts at the workspace. One that is there is never replaced."""
        return await asyncio.to_thread(save_text, name, text, self._session.checkout.root)

    async def paste_image(self, data: bytes) -> str:
        """Keep an image, and return its label. A message that holds the label carries the image."""
        return await self._session.attachments.paste_image(data)

    async def attach_piped(self, data: bytes) -> None:
        """Send this text, image, PDF or notebook with the next message."""
        await self._session.attachments.pipe(data)
