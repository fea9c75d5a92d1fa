"""What a screen shows before a session goes back. It confirms with a slash command that names the preview."""

import asyncio
from dataclasses import dataclass

from wakeline.core.file_changes import FileDiff
from wakeline.core.timeline import Point
from wakeline.engine.rewind.plans import OTHER_COMMANDS
from wakeline.host.screens import RewindTarget
from wakeline.host.session import rewinds
from wakeline.host.session.session import Session
from wakeline.host.slash.snapshots import describe_snapshots


@dataclass(frozen=True, slots=True, kw_only=True)
class FileToRestore:
    path: str
    conflict: str  # Why it may hold someone else's work. Such a file is kept unless the user says otherwise.
    restored: FileDiff
    merged: FileDiff | None  # The change that keeps that work, if there is one.


@dataclass(frozen=True, slots=True)
class Remark:
    text: str
    is_minor: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class RewindPreview:
    key: str  # for --preview
    position: str  # Where the session stood before the plan was made, for --seen.
    files: tuple[FileToRestore, ...]  # Conflicts come first.
    remarks: tuple[Remark, ...]


class Rewinds:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def position(self) -> str:
        """Return where the session stands. A command that gives this as --seen is refused if it has moved on."""
        return self._session.position

    async def points(self) -> list[Point]:
        """Return the messages and steps that the conversation can go back to."""
        return await rewinds.all_points(self._session)

    async def snapshots(self) -> dict[str, str]:
        """Return the names of this workspace's snapshots, each with a description."""
        return await describe_snapshots(self._session)

    async def preview(self, target: RewindTarget) -> RewindPreview:
        session = self._session
        position = session.position
        plan = await rewinds.plan_for(session, target)
        previews = await asyncio.to_thread(rewinds.preview_files, session, plan)
        return RewindPreview(
            key=session.previews.keep(plan),
            position=position,
            files=tuple(_file_to_restore(preview) for preview in previews),
            remarks=tuple(Remark(text, is_minor=text.startswith(OTHER_COMMANDS)) for text in plan.event.remarks),
        )


def _file_to_restore(preview: rewinds.FilePreview) -> FileToRestore:
    return FileToRestore(
        path=preview.restoration.delta.path,
        conflict=preview.restoration.conflict,
        restored=preview.restored,
        merged=preview.merged,
    )
