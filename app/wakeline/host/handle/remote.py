"""What only the gateway's protocol asks of a session: runs, events, artifacts, speech, and a record of its commands."""

import asyncio
from typing import TYPE_CHECKING

from wakeline.core import events as e
from wakeline.core.json_values import brief
from wakeline.core.values import Artifact, Json
from wakeline.host.models import speech
from wakeline.host.session.artifacts import store_artifact
from wakeline.host.session.session import Session

if TYPE_CHECKING:  # It brings the flows with it, which take a while to import.
    from wakeline.host.session.client_runs import RunRequest


class RemoteClient:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def start_run(self, request: "RunRequest") -> None:
        from wakeline.host.session.client_runs import start_run

        await start_run(self._session, request)
        await self._wait_for_ledger()

    def deliver_event(self, event: Json, keys: tuple[str, ...]) -> bool:
        """Give the session's flow an event, and tell whether it waited for that. `ContinueFlow` sets it to work."""
        return self._session.flows.deliver(event, keys)

    async def record_command(self, command_id: str, kind: str, payload: object, *, applied: bool) -> int:
        """Put a client's command in the ledger, so that a repeat of it can be told, and return the record's seq."""
        session = self._session
        shortened = brief(payload, session.journal.secrets.mask)
        record = session.journal.append(e.CommandReceived(command_id, kind, shortened, applied))
        if not session.work.is_running:
            session.disk.update_index_soon()
        await self._wait_for_ledger()
        return record.seq

    async def store_artifact(self, data: bytes, name: str, source_path: str = "") -> Artifact:
        artifact = await store_artifact(self._session.journal, data, name, source_path)
        await self._wait_for_ledger()
        return artifact

    async def transcribe(self, sound: bytes, media_type: str, language: str) -> str:
        return await speech.transcribe(self._session, sound, media_type, language)

    async def speak(self, text: str, voice: str, sound_format: str) -> bytes:
        return await speech.speak(self._session, text, voice, sound_format)

    async def _wait_for_ledger(self) -> None:
        """What a client is told has happened must survive a power cut."""
        await asyncio.to_thread(self._session.journal.sync)
