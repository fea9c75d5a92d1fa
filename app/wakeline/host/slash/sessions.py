"""Commands that move between sessions and workspaces, or hand a session over."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path

from wakeline.config.config import Config, load_config
from wakeline.config.environment import expand_user, with_tilde
from wakeline.config.models.skipped_settings import why_not_to_guess
from wakeline.core.errors import UsageError
from wakeline.core.export_formats import FORMATS_BY_NAME
from wakeline.core.text import one_line, size
from wakeline.engine.disk import wait_for_disk
from wakeline.host.display.reports import local_time
from wakeline.host.handover.export_file import choose_file, format_of, write_file
from wakeline.host.screens import PickSession, PickWorkspace
from wakeline.host.session.session import Session
from wakeline.host.slash.arguments import split_first_word, unquote
from wakeline.host.slash.callers import ANYONE, LOCAL_ONLY
from wakeline.host.slash.command import Command, Context, Result
from wakeline.host.storage import catalogue

_TITLE_EXCERPT = 60  # characters
_EXPORT_FORMATS = {
    "html": "One page to read",
    "bundle": "A file for `wakeline sessions import`",
    "markdown": "The conversation as text",
    "json": "Every event",
}


async def stored_sessions(session: Session) -> dict[str, str]:
    """Return the name or id of each of this workspace's sessions, with a description."""
    summaries = await asyncio.to_thread(session.shared.store.sessions)
    return {
        summary.name or summary.id: f"{local_time(summary.updated)}  {one_line(summary.title, _TITLE_EXCERPT)}"
        for summary in summaries
        if summary.workspace == session.state.workspace
    }


async def _recent_workspaces(session: Session) -> dict[str, str]:
    def read() -> dict[str, str]:
        folders = catalogue.recent_workspaces(session.checkout.root)
        return {with_tilde(folder): "" if Path(folder).is_dir() else "no longer there" for folder in folders}

    return await asyncio.to_thread(read)


def _names_its_own_model(config: Config) -> bool:
    """Tell whether a folder's config says, or may say, where its work goes."""
    usual = load_config().fields.roles.orchestrator
    return bool(why_not_to_guess(config)) or config.fields.roles.orchestrator not in ("", usual)


async def _start_in(context: Context, folder: Path) -> Result:
    """Start a session with the same model. It has the modes that a start would give, or this one's where stricter."""
    session = context.session
    session.work.require_idle()
    opened = await context.open_new(folder)
    async with context.released_on_failure(opened):
        is_same_folder = folder == session.checkout.root
        keeps_model = is_same_folder or not await asyncio.to_thread(_names_its_own_model, opened.checkout.config)
        old = session.state.settings
        if old.provider and keeps_model:
            opened.configurator.change(
                replace(opened.state.settings, provider=old.provider, model=old.model, base_url=old.base_url)
            )
        await opened.configurator.inherit_guards(session.configurator)
    return Result(switch_to=opened)


async def new(context: Context, _: str) -> Result:
    return await _start_in(context, context.session.checkout.root)


async def rename(context: Context, text: str) -> str:
    name = await context.pool.rename(context.session.id, text)
    return f"This session is now {name}."


async def sessions(context: Context, reference: str) -> Result:
    session = context.session
    if not reference:
        lines = [f"{name}  {detail}" for name, detail in (await stored_sessions(session)).items()]
        return Result("\n".join(lines) or "No sessions here yet.", screen=PickSession())
    session_id = await context.find_stored(reference)
    if session_id == session.id:
        return Result()
    session.work.require_idle()
    return Result(switch_to=await context.open_stored(session_id))


async def export(context: Context, text: str) -> str:
    session = context.session
    if not session.state.turns:
        raise UsageError("There is nothing to export yet. Send a message first.")
    first_word, rest = split_first_word(text)
    named_format = FORMATS_BY_NAME.get(first_word.lower())
    path = unquote(rest if named_format else text)
    export_format = named_format or format_of(path)
    journal = session.journal
    records = list(journal.records)
    liveness = session.liveness

    def write() -> str:
        from wakeline.host.handover.exports import export_session  # Its parser and highlighter are slow to import.

        file = choose_file(session.checkout.root, path, session.id, export_format)
        journal.secrets.refresh(thorough=True)
        exported = export_session(
            export_format,
            session_id=session.id,
            records=records,
            blobs=journal.blobs,
            secrets=journal.secrets,
            liveness=liveness,
        )
        data = f"{exported}\n".encode()
        write_file(file, data)
        return f"Exported to {with_tilde(file)} ({size(len(data))})."

    report = await wait_for_disk(write)
    return f"{report} Known secrets are masked, but it holds all else that the model read and wrote."


async def workspaces(context: Context, text: str) -> Result:
    if not text:
        return Result("\n".join(await _recent_workspaces(context.session)), screen=PickWorkspace())
    folder = Path(os.path.realpath(context.session.checkout.root / expand_user(text)))
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder.")
    return await _start_in(context, folder)


COMMANDS = (
    Command("new", new, "", "Start a new session in this folder", callers=ANYONE),
    Command("rename", rename, "NAME", "Name this session", callers=ANYONE),
    Command(
        "sessions",
        sessions,
        "[ID|NAME]",
        "Search, open, rename or delete sessions",
        callers=ANYONE,
        suggest=stored_sessions,
    ),
    Command(
        "export",
        export,
        "[FORMAT] [PATH]",
        "Save this session as a page, or a bundle to import",
        callers=LOCAL_ONLY,
        choices=_EXPORT_FORMATS,
    ),
    Command(
        "workspaces",
        workspaces,
        "[FOLDER]",
        "Start a session in another folder",
        callers=LOCAL_ONLY,
        aliases=("workspace",),
        suggest=_recent_workspaces,
    ),
)
