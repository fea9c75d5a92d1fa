"""Commands that move between sessions and workspaces."""

import os
from dataclasses import replace
from pathlib import Path

from wakeline.config.config import Config, load_config
from wakeline.config.environment import expanded, with_tilde
from wakeline.config.skipped_settings import why_not_to_guess
from wakeline.core.errors import UsageError
from wakeline.core.text import one_line
from wakeline.host.display.reports import local_time
from wakeline.host.session.session import Session
from wakeline.host.slash.command import Command, Result
from wakeline.host.storage import catalogue


async def stored(session: Session) -> dict[str, str]:
    here = (each for each in session.host.store.sessions() if each.workspace == session.state.workspace)
    return {each.name or each.id: f"{local_time(each.updated)}  {one_line(each.title, 60)}" for each in here}


async def recent(session: Session) -> dict[str, str]:
    folders = catalogue.recent_workspaces(session.project.root)
    return {with_tilde(folder): "" if Path(folder).is_dir() else "no longer there" for folder in folders}


def _names_its_own_model(config: Config) -> bool:
    """Tell whether a folder's config says, or may say, where its work goes."""
    usual = load_config().fields.roles.orchestrator
    return bool(why_not_to_guess(config)) or config.fields.roles.orchestrator not in ("", usual)


async def _start_in(session: Session, folder: Path) -> Result:
    """Start a session with the same model. It has the modes that a start would give, or this one's where stricter."""
    session.require_idle()
    opened, old = await session.host.open(workspace=folder), session.state.settings
    if old.provider and (folder == session.project.root or not _names_its_own_model(opened.project.config)):
        opened.change_settings(
            replace(opened.state.settings, provider=old.provider, model=old.model, base_url=old.base_url)
        )
    opened.inherit_guards(session)
    return Result(switch_to=opened)


async def new(session: Session, _: str) -> Result:
    return await _start_in(session, session.project.root)


async def rename(session: Session, text: str) -> str:
    return f"This session is now {catalogue.rename(session.host.store, session.journal.id, text, session.journal)}."


async def sessions(session: Session, reference: str) -> Result:
    if not reference:
        lines = [f"{name}  {detail}" for name, detail in (await stored(session)).items()]
        return Result("\n".join(lines) or "No sessions here yet.", view="sessions")
    found = session.host.store.find(reference, session.project.root)
    if found.id == session.journal.id:
        return Result()
    session.require_idle()
    return Result(switch_to=await session.host.open(found.id))


async def workspaces(session: Session, text: str) -> Result:
    if not text:
        return Result("\n".join(await recent(session)), view="workspaces")
    folder = Path(os.path.realpath(session.project.root / expanded(text)))
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder.")
    return await _start_in(session, folder)


COMMANDS = (
    Command("new", new, "", "Start a new session in this folder"),
    Command("rename", rename, "NAME", "Name this session"),
    Command("sessions", sessions, "[ID|NAME]", "Search, open, rename or delete sessions", suggest=stored),
    Command("workspaces", workspaces, "[FOLDER]", "Start a session in another folder", ("workspace",), suggest=recent),
)
