"""Carrying out each kind of command."""

import asyncio
from typing import assert_never

from wakeline.config.settings_files.writer import save_config
from wakeline.core import commands as c
from wakeline.core.answers import AcceptPlan, Approve, Deny, EditArguments, Reply
from wakeline.core.errors import UsageError
from wakeline.host.errors import ForbiddenError
from wakeline.host.screens import FlashText
from wakeline.host.session.session import Session
from wakeline.host.settings import mcp_servers
from wakeline.host.slash.command import Context, Result
from wakeline.host.slash.settings import cycle_mode
from wakeline.host.slash.submission import submit


async def carry_out(context: Context, command: c.SessionCommand) -> Result:
    session = context.session
    if context.front_end.is_remote and not isinstance(command, c.OpenCommand):
        raise ForbiddenError("That works only in the terminal.")
    match command:
        case c.Submit():
            return await submit(context, command)
        case c.TakeBack(seq):
            return Result(draft=session.messages.take_back(seq))
        case c.CycleMode():
            return Result(cycle_mode(session), screen=FlashText())
        case Approve() | AcceptPlan() | Deny() | EditArguments() | Reply():
            await session.messages.answer(command)
        case c.Interrupt():
            await session.turns.stop()
            await session.side_commands.stop()
        case c.StopSideCommands():
            await session.side_commands.stop()
        case c.Cancel():
            await session.turns.stop("cancelled")
        case c.Pause():
            session.turns.pause()
        case c.Unpause():
            await session.turns.unpause()
        case c.Resume():
            await session.turns.resume()
        case c.RunFlow():
            await session.flows.start(command)
        case c.ContinueFlow():
            await session.flows.carry_on()
        case c.FindModel():
            await session.configurator.choose_model()
        case c.SaveConfig():
            await _save_config(session, command)
        case c.StartServers():
            session.preparation.start_servers()
        case c.ToggleServer(name, tool):
            await mcp_servers.toggle(session, name, tool)
        case c.RestartServer(name):
            mcp_servers.restart(session, name)
        case c.StopJob(number):
            await session.runtime.services.jobs.all[number].stop()
        case _:
            assert_never(command)
    return Result(started_turn=session.turns.is_under_way)


async def _save_config(session: Session, command: c.SaveConfig) -> None:
    if session.shared.no_state:
        raise UsageError("With --no-state nothing is kept on disk, so settings cannot be saved.")
    await asyncio.to_thread(save_config, command.changes)
    await session.preparation.reload(ask=False)
