"""What a screen needs for reviewing the agent's changes. It acts on them with /revert and /commit."""

import asyncio
from typing import TYPE_CHECKING

from wakeline.core.errors import WakelineError
from wakeline.core.file_changes import Author, ChangedFile
from wakeline.engine.runtime import Runtime
from wakeline.host.session.session import Session
from wakeline.providers.protocol import ModelError

if TYPE_CHECKING:  # Each method imports what it needs, so that a script is spared all of it.
    from wakeline.host.changes.listing import Changes


class SessionChanges:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._draft: asyncio.Future[str] | None = None

    async def in_span(self, span: str) -> "Changes":
        """Return what the agent changed. `span` is as for /diff."""
        from wakeline.host.changes.listing import list_changes

        return await asyncio.to_thread(list_changes, self._session, span)

    async def to_file(self, path: str) -> list[ChangedFile]:
        """Return what the agent has changed in one file, over the whole session."""
        from wakeline.host.changes.listing import list_changes

        return (await asyncio.to_thread(list_changes, self._session, "session", path.__eq__)).files

    async def seen(self) -> set[str]:
        """Return the keys of the changed files that the user has seen."""
        return set(self._session.review_marks.seen)

    async def mark(self, key: str, *, is_seen: bool) -> None:
        seen = self._session.review_marks.seen
        if is_seen:
            seen.add(key)
        else:
            seen.discard(key)

    async def blame(self, path: str) -> list[Author | None]:
        """Return who wrote each line of a file, in this session or any other."""
        from wakeline.host.changes.blame import authors_of

        session = self._session

        def find() -> list[Author | None]:
            authors = authors_of(session.runtime.workspace.locate(path), session.shared.store, session.journal)
            masked = {author: session.journal.secrets.mask_all(author) for author in set(authors)}
            return [masked[author] for author in authors]

        return await asyncio.to_thread(find)

    async def draft_commit_message(self) -> str:
        """Have the model draft a message for the commit that /commit has just shown."""
        from wakeline.host.changes.commits import draft

        proposal = self._session.review_marks.proposal
        if not proposal:
            raise WakelineError("That commit has already been made.")
        message: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._draft = message

        async def job(runtime: Runtime) -> None:
            try:
                message.set_result(await draft(runtime, proposal))
            except (ModelError, WakelineError) as error:
                message.set_exception(WakelineError(error.message if isinstance(error, ModelError) else str(error)))
            finally:
                message.cancel()

        try:
            await self._session.turns.start_side_job(job)
        except BaseException:
            message.cancel()
            raise
        return await asyncio.shield(message)

    async def stop_drafting(self) -> None:
        if self._draft and not self._draft.done():
            await self._session.turns.suspend()
