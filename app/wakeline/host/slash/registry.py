"""Every slash command, and running what the user typed."""

import re
from dataclasses import replace
from difflib import get_close_matches
from errno import EACCES, ELOOP, ENAMETOOLONG

from wakeline.core.answers import Reply, labelled, reply_to
from wakeline.core.errors import UsageError
from wakeline.core.events import QuestionAsked
from wakeline.core.text import one_line
from wakeline.host.session.mentions import dropped_files
from wakeline.host.session.session import Session
from wakeline.host.slash import (
    access,
    accounts,
    context,
    flows,
    memory,
    modes,
    rewind,
    servers,
    sessions,
    settings,
    snapshots,
    turns,
    views,
    web,
    work,
)
from wakeline.host.slash.command import Command, Result
from wakeline.host.slash.custom import own_commands

_TYPED = re.compile(r"/([\w?-]+)(?:\s+(.*))?", re.DOTALL)


async def _help(session: Session, _: str) -> Result:
    commands = commands_for(session)
    heads = [f"/{command.name} {command.usage}" for command in commands]
    width = max(map(len, heads)) + 2
    lines = (f"{head:<{width}}{command.help}" for head, command in zip(heads, commands, strict=True))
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
    *flows.COMMANDS,
    *context.COMMANDS,
    *memory.COMMANDS,
    *access.COMMANDS,
    *servers.COMMANDS,
    *accounts.COMMANDS,
    *views.COMMANDS,
    *web.COMMANDS,
    Command("help", _help, "", "List the commands", ("h", "?")),
    Command("quit", _quit, "", "Leave; a pending approval stays pending", ("exit", "q")),
)
_BY_NAME = {name: command for command in COMMANDS for name in (command.name, *command.aliases)}


def commands_for(session: Session) -> tuple[Command, ...]:
    return *COMMANDS, *own_commands(session, set(_BY_NAME))


def parse(text: str) -> tuple[str, str]:
    """The name of the built-in command that it is, whatever alias was used, and its arguments. Empty if it is none."""
    match = _TYPED.fullmatch(text.strip())
    return (
        (command.name, (match[2] or "").strip()) if match and (command := _BY_NAME.get(match[1].lower())) else ("", "")
    )


def is_built_in(text: str) -> bool:
    """Whether it is one of our commands that sends no message."""
    return parse(text)[0] not in ("", "task", "init")


def plain_reply(session: Session, text: str, *, labels_shown: bool = False) -> Reply | None:
    """Give the reply to the waiting question, if the text is a choice or a path, and so no command or dropped file."""
    question = session.state.pending
    if not isinstance(question, QuestionAsked):
        return None
    if text.strip() in question.choices or dropped_files(text):
        return Reply(question.call_id, text)
    if labels_shown and text.strip() in labelled(question):
        return reply_to(question, text)
    return None


async def submit(
    session: Session, text: str, *, typed: bool, labels_shown: bool = False, unaware: bool = False
) -> Result:
    """Run a slash command, or send the text, which answers the question that waits, if there is one.

    What a person `typed` may be a `!command`, or a mistyped one. `labels_shown` is for a front end that shows the
    labels of a question's choices. `unaware` is as for `Session.send`.
    """
    if not unaware and (reply := plain_reply(session, text, labels_shown=labels_shown)):
        await session.answer(reply)
        return Result(started=True)
    waiting = session.state.pending
    match = _TYPED.fullmatch(text.strip())
    known = _BY_NAME
    if match and match[1].lower() not in known:
        await session.reload(ask=not session.working)  # A workspace's commands count only as the user trusted them.
        known = known | {each.name: each for each in commands_for(session)}
    if match and (command := known.get(match[1].lower())):
        if "\0" in text:
            raise UsageError("A command cannot hold a NUL character.")
        if session.state.pending and (unaware or not waiting) and not is_built_in(text):
            raise UsageError("Something is waiting for your answer, which came while you typed. Give that first.")
        try:
            result = await command.run(session, (match[2] or "").strip())
        except OSError as error:
            if error.errno not in (ENAMETOOLONG, EACCES, ELOOP):  # which even asking whether a path exists can raise
                raise
            raise UsageError(f"Cannot use {one_line(str(error.filename), 200)}: {error.strerror}.") from error
        result = Result(result) if isinstance(result, str) else result
        return replace(result, text=session.journal.secrets.mask(result.text))
    unaware = unaware or session.state.pending != waiting
    if isinstance(waiting, QuestionAsked) and not unaware:
        return await turns.task(session, text)
    if typed and text.startswith("!"):
        await session.run_command(text[1:])
        return Result(started=True)
    if typed and match:
        near = "".join(f" Did you mean /{name}?" for name in get_close_matches(match[1], known, 1))
        raise UsageError(f"There is no command /{match[1]}.{near} /help lists them; /task sends any text as it is.")
    if typed and not session.state.pending and text.strip().lower() in ("help", "quit", "exit", "clear"):
        raise UsageError(f"Commands start with a slash: /{text.strip().lower()}")
    return await turns.task(session, text, unaware=unaware)
