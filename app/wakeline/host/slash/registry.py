"""Every slash command, and running what the user typed."""

import re
from dataclasses import replace
from difflib import get_close_matches

from wakeline.core.errors import UsageError
from wakeline.host.session import Session
from wakeline.host.slash import (
    access,
    context,
    memory,
    modes,
    rewind,
    sessions,
    settings,
    snapshots,
    turns,
    views,
    work,
)
from wakeline.host.slash.command import Command, Result

_TYPED = re.compile(r"/([\w?-]+)(?:\s+(.*))?", re.DOTALL)


async def _help(_: Session, __: str) -> Result:
    heads = [f"/{command.name} {command.usage}" for command in COMMANDS]
    width = max(map(len, heads)) + 2
    lines = (f"{head:<{width}}{command.help}" for head, command in zip(heads, COMMANDS, strict=True))
    return Result("\n".join(lines), view="help")


async def _quit(_: Session, __: str) -> Result:
    return Result(quit=True)


COMMANDS = (
    *turns.COMMANDS,
    *rewind.COMMANDS,
    *snapshots.COMMANDS,
    *work.COMMANDS,
    *sessions.COMMANDS,
    *settings.COMMANDS,
    *modes.COMMANDS,
    *context.COMMANDS,
    *memory.COMMANDS,
    *access.COMMANDS,
    *views.COMMANDS,
    Command("help", _help, "", "List the commands", ("h", "?")),
    Command("quit", _quit, "", "Leave; a pending approval stays pending", ("exit", "q")),
)
_BY_NAME = {name: command for command in COMMANDS for name in (command.name, *command.aliases)}


async def submit(session: Session, text: str, *, typed: bool) -> Result:
    """Run a slash command, or send the text. What a person `typed` may be a `!command`, or a mistyped one."""
    match = _TYPED.fullmatch(text.strip())
    if match and (command := _BY_NAME.get(match[1].lower())):
        result = await command.run(session, (match[2] or "").strip())
        result = Result(result) if isinstance(result, str) else result
        return replace(result, text=session.journal.secrets.mask(result.text))
    if typed and text.startswith("!"):
        await session.run_command(text[1:])
        return Result(started=True)
    if typed and match:
        near = "".join(f" Did you mean /{name}?" for name in get_close_matches(match[1], _BY_NAME, 1))
        raise UsageError(f"There is no command /{match[1]}.{near} /help lists them; /task sends any text as it is.")
    if typed and not session.state.pending and text.strip().lower() in ("help", "quit", "exit", "clear"):
        raise UsageError(f"Commands start with a slash: /{text.strip().lower()}")
    return await turns.task(session, text)
