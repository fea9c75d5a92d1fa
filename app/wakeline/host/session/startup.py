"""The steps by which a session that has just been opened is made fit for use."""

import asyncio
from dataclasses import replace

from wakeline.config.session_settings import resolve_settings
from wakeline.core.confirmation import Offer
from wakeline.core.errors import UsageError
from wakeline.core.text import count, one_line
from wakeline.core.values import BUILT_IN_AGENTS, Settings
from wakeline.engine.rewind.rewinder import RewindCutShortError
from wakeline.host.front_end import FrontEnd
from wakeline.host.handover.marker import is_unused_import
from wakeline.host.session.session import Session
from wakeline.ledger.index import Summary
from wakeline.tools.execution import processes

_MOST_PROCESSES_LISTED = 10
_COMMAND_EXCERPT = 150  # characters
_TITLE_EXCERPT = 60  # characters


async def make_ready(session: Session, front_end: FrontEnd, stored: Summary | None, *, had_flags: bool) -> None:
    """Apply the flags, and deal with what a crash left. `had_flags` says that this process has applied them before."""
    # An import brings no settings, so it begins with those that a new session would have.
    remembered = None if is_unused_import(session.journal.records) else stored
    _apply_flags(session, remembered, had_flags=had_flags)
    agent = session.state.settings.agent
    is_newly_chosen = not remembered or "agent" in session.options.flags
    if agent not in BUILT_IN_AGENTS and is_newly_chosen:
        await session.flows.find_agent(agent)
    if stored:
        await _offer_to_stop_leftovers(session, stored)
        await _recover(session, front_end)
    if session.state.flow:
        await session.flows.read_inbox()
    session.audience.warn(await session.preparation.sandbox_warning())
    await session.preparation.warn_of_other_sessions()
    if session.state.flow:
        session.flows.watch_inbox()


def _apply_flags(session: Session, summary: Summary | None, *, had_flags: bool) -> None:
    """Lay the flags over what a stored session remembers, or over the defaults."""
    config = session.checkout.config
    flags = session.options.flags
    if summary and had_flags:  # What was chosen since the flags were applied stays.
        flags = {name: flags[name] for name in session.modes.kept.flagged if name in flags}
    defaults = resolve_settings({}, config)
    stored = _remembered_settings(session, summary, defaults) if summary else defaults
    settings = resolve_settings(flags, config, stored if summary else None)
    if flags.get("executor") and settings.executor not in config.servers:
        raise UsageError(f"No MCP server is called {settings.executor!r}. `wakeline mcp list` shows them.")
    if not summary and "executor" not in flags:
        settings = replace(settings, executor=session.checkout.project.permissions.executor or settings.executor)
    session.audience.warn(*session.modes.begin_run(settings, stored=stored, defaults=defaults, flags=flags))
    if not summary and config.unreadable:
        session.modes.mark_provisional()


def _remembered_settings(session: Session, summary: Summary, defaults: Settings) -> Settings:
    settings = session.state.settings
    if settings == Settings():  # The index still has them if damage has taken them from the ledger.
        settings = summary.settings
    if not (settings.provider or settings.model):  # It has needed no model so far.
        return replace(settings, provider=defaults.provider, model=defaults.model, base_url=defaults.base_url)
    return settings


async def _offer_to_stop_leftovers(session: Session, crashed: Summary) -> None:
    """Ask before the session recovers, so that all that a stopped command has changed is counted with its turn."""
    marker = f"{crashed.id}/"
    leftovers = await asyncio.to_thread(processes.find_marked, marker)
    if not leftovers:
        return
    listing = "\n".join(
        f"{process.pid}  {one_line(processes.command_line(process), _COMMAND_EXCERPT)}"
        for process in leftovers[:_MOST_PROCESSES_LISTED]
    )
    title = f"A command from before the crash is still running ({count(len(leftovers), 'process', 'processes')})"
    confirm = session.audience.confirm
    if not confirm:
        pids = " ".join(str(process.pid) for process in leftovers)
        session.audience.warn(f"{title}. To stop it: kill -KILL {pids}\n{listing}")
        return
    name = one_line(crashed.name or crashed.title, _TITLE_EXCERPT)
    detail = f"{listing}\n\nIts session opens once you have chosen: {name}"
    if await confirm(Offer(title, detail, yes="Stop it", no="Leave it running")):
        await asyncio.to_thread(processes.stop, lambda: processes.find_marked(marker))


async def _recover(session: Session, front_end: FrontEnd) -> None:
    try:
        account = await session.preparation.recover(give_up=False)
    except RewindCutShortError as error:
        if front_end.stays_open:  # A script's next step tells of it anyway.
            session.audience.warn(f"A rewind was cut short. {error}")
        return
    if account and not front_end.shows_conversation:
        session.audience.tell(f"A rewind had been cut short, and is now finished. {account}")
