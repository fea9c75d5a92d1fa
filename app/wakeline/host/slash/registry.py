"""Every slash command."""

import re
from collections.abc import Sequence

from wakeline.host.screens import ShowHelp
from wakeline.host.session.session import Session
from wakeline.host.slash import (
    access,
    accounts,
    commit,
    context,
    diagnostics,
    diff,
    flows,
    jobs,
    memory,
    modes,
    notes,
    revert,
    rewind,
    servers,
    sessions,
    settings,
    snapshots,
    turns,
    views,
    web,
)
from wakeline.host.slash.callers import ANYONE, LOCAL_ONLY, LocalOnly
from wakeline.host.slash.command import Command, CommandHelp, Context, Result
from wakeline.host.slash.custom import own_commands
from wakeline.host.slash.groups import APP_GROUP

_COMMAND_FORM = re.compile(r"/([\w?-]+)(?:\s+(.*))?", re.DOTALL)


async def _help(context: Context, _: str) -> Result:
    commands = await commands_for(context.session)
    synopses = [f"/{command.name} {command.usage}" for command in commands]
    width = max(map(len, synopses)) + 2
    lines = (f"{synopsis:<{width}}{command.help}" for synopsis, command in zip(synopses, commands, strict=True))
    return Result("\n".join(lines), screen=ShowHelp())


async def _quit(_: Context, __: str) -> Result:
    return Result(quit=True)


_GROUPS = {
    APP_GROUP: (
        *views.COMMANDS,
        *web.COMMANDS,
        Command("help", _help, "", "List the commands", callers=ANYONE, aliases=("h", "?")),
        Command(
            "quit", _quit, "", "Leave; a pending approval stays pending", callers=LOCAL_ONLY, aliases=("exit", "q")
        ),
    ),
    "The conversation": turns.COMMANDS,
    "Changes": (*diff.COMMANDS, *revert.COMMANDS, *commit.COMMANDS, *rewind.COMMANDS, *snapshots.COMMANDS),
    "Sessions": sessions.COMMANDS,
    "Model and modes": (*settings.COMMANDS, *modes.COMMANDS, *accounts.COMMANDS),
    "Context and memory": (*context.COMMANDS, *memory.COMMANDS, *notes.COMMANDS),
    "Tools and access": (*jobs.COMMANDS, *access.COMMANDS, *servers.COMMANDS, *diagnostics.COMMANDS, *flows.COMMANDS),
}
COMMANDS = tuple(command for group in _GROUPS.values() for command in group)
BY_NAME = {name: command for command in COMMANDS for name in (command.name, *command.aliases)}


async def commands_for(session: Session) -> tuple[Command, ...]:
    return *COMMANDS, *await own_commands(session, set(BY_NAME))


async def groups_for(session: Session) -> dict[str, Sequence[Command]]:
    return {"Your own": await own_commands(session, set(BY_NAME)), **_GROUPS}


def remote_commands() -> list[CommandHelp]:
    """Return those of our commands that a remote front end can run, with some arguments at least."""
    return [command.described for command in COMMANDS if not isinstance(command.callers, LocalOnly)]


def split_command(text: str) -> tuple[str, str]:
    """Return the name and the arguments of a text in the form of a command. Both are empty for any other."""
    match = _COMMAND_FORM.fullmatch(text.strip())
    if not match:
        return "", ""
    return match[1], (match[2] or "").strip()


def parse(text: str) -> tuple[str, str]:
    """Return the name of the built-in command that it is, whatever alias was used, and its arguments."""
    name, arguments = split_command(text)
    command = BY_NAME.get(name.lower())
    return (command.name, arguments) if command else ("", "")


def is_built_in(text: str) -> bool:
    """Tell whether it is one of our commands that sends no message."""
    name, _ = parse(text)
    return name not in ("", "task", "init")
