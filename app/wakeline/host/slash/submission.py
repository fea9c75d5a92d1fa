"""Deciding what a submitted text is: an answer, a slash command, a shell command or a message."""

import asyncio
from dataclasses import replace
from difflib import get_close_matches
from errno import EACCES, ELOOP, ENAMETOOLONG
from typing import assert_never

from wakeline.config.workspace.workspace import Workspace
from wakeline.core.answers import Reply, label_choices, reply_to
from wakeline.core.commands import Submit
from wakeline.core.errors import UsageError
from wakeline.core.events import QuestionAsked
from wakeline.core.sign_in import holds_callback_address
from wakeline.core.text import one_line
from wakeline.host.errors import ForbiddenError
from wakeline.host.session.mentions import dropped_files
from wakeline.host.session.session import Session
from wakeline.host.slash import turns
from wakeline.host.slash.callers import Anyone, LocalOnly, RemoteOnlyIf, RemoteWithinWorkspace
from wakeline.host.slash.command import Command, Context, Result
from wakeline.host.slash.registry import BY_NAME, commands_for, is_built_in, split_command
from wakeline.host.workspace.remote_limits import check_mentions, check_paths

_COMMANDS_OFTEN_TYPED_BARE = ("help", "quit", "exit", "clear")
_COMMAND_EXCERPT = 60  # characters
_PATH_EXCERPT = 200  # characters
_MOST_CHARACTERS_ON_THE_LOOP = 100_000
_PATH_ERRORS = (ENAMETOOLONG, EACCES, ELOOP)  # Even asking whether a path exists can raise these.


async def submit(context: Context, submitted: Submit) -> Result:
    session = context.session
    text = submitted.text
    if holds_callback_address(text):
        raise UsageError(
            "That address holds a ChatGPT sign-in's code, so it was neither sent nor saved. It works only where that "
            "sign-in still waits for it. To start again, use /login."
        )
    waiting = session.state.pending
    has_seen_waiting = not submitted.seen or submitted.seen.waiting == waiting

    reply = _plain_reply(context, text) if has_seen_waiting and not submitted.attached else None
    if reply:
        await session.messages.answer(reply)  # No file is read for it, so it may name any.
        return Result(started_turn=True)

    name, arguments = split_command(text)
    known = await _commands_by_name(session, name) if not submitted.attached else BY_NAME
    command = known.get(name.lower())
    if context.front_end.is_remote:
        workspace = session.runtime.workspace
        await asyncio.to_thread(_check_remote, workspace, text, command, arguments)

    # Something else may have come to wait while the disk was read.
    typed_ahead = not has_seen_waiting or session.state.pending != waiting
    if submitted.attached:
        return Result(started_turn=await session.messages.send(text, submitted.attached, typed_ahead=typed_ahead))
    if command:
        if "\0" in text:
            raise UsageError("A command cannot hold a NUL character.")
        if typed_ahead and session.state.pending and not is_built_in(text):
            raise UsageError("Something is waiting for your answer, which came while you typed. Give that first.")
        return await _run(context, command, arguments)

    is_answer = isinstance(waiting, QuestionAsked) and not typed_ahead
    if context.front_end.is_interactive and not is_answer:
        if text.startswith("!"):
            await session.turns.run_command(text[1:], context.front_end.terminal)
            return Result(started_turn=True)
        _refuse_mistyped_command(session, text, name, known)
    return await turns.task(context, text, typed_ahead=typed_ahead)


def _plain_reply(context: Context, text: str) -> Reply | None:
    """Return the reply to the waiting question, if the text is a choice or a path, and so nothing else."""
    question = context.session.state.pending
    if not isinstance(question, QuestionAsked):
        return None
    if text.strip() in question.choices or dropped_files(text):
        return Reply(question.call_id, text)
    if context.front_end.labels_choices and text.strip() in label_choices(question):
        return reply_to(question, text)
    return None


async def _commands_by_name(session: Session, wanted: str) -> dict[str, Command]:
    """Return our commands. The user's own are read too, if the text names a command that is not ours."""
    if not wanted or wanted.lower() in BY_NAME:
        return BY_NAME
    # A workspace's commands count only as the user trusted them.
    await session.preparation.reload(ask=not session.work.is_running)
    return BY_NAME | {command.name: command for command in await commands_for(session)}


def _check_remote(workspace: Workspace, text: str, command: Command | None, arguments: str) -> None:
    """Refuse what would take a remote front end beyond the workspace or the browser."""
    if not command:
        check_mentions(workspace, text)
        return
    refusal = ForbiddenError(f"{one_line(text.strip(), _COMMAND_EXCERPT)} works only in the terminal.")
    match command.callers:
        case Anyone():
            pass
        case LocalOnly():
            raise refusal
        case RemoteOnlyIf(accepts):
            if not accepts(arguments):
                raise refusal
        case RemoteWithinWorkspace(paths_in):
            check_paths(workspace, paths_in(arguments))
        case _:
            assert_never(command.callers)
    check_mentions(workspace, text)
    check_mentions(workspace, arguments)


async def _run(context: Context, command: Command, arguments: str) -> Result:
    try:
        result = await command.run(context, arguments)
    except OSError as error:
        if error.errno not in _PATH_ERRORS:
            raise
        raise UsageError(f"Cannot use {one_line(str(error.filename), _PATH_EXCERPT)}: {error.strerror}.") from error
    if isinstance(result, str):
        result = Result(result)
    mask = context.session.journal.secrets.mask
    if len(result.text) > _MOST_CHARACTERS_ON_THE_LOOP:
        return replace(result, text=await asyncio.to_thread(mask, result.text))
    return replace(result, text=mask(result.text))


def _refuse_mistyped_command(session: Session, text: str, name: str, known: dict[str, Command]) -> None:
    if name:
        close_matches = get_close_matches(name, known, 1)
        guess = f" Did you mean /{close_matches[0]}?" if close_matches else ""
        raise UsageError(f"There is no command /{name}.{guess} /help lists them; /task sends any text as it is.")
    word = text.strip().lower()
    if word in _COMMANDS_OFTEN_TYPED_BARE and not session.state.pending:
        raise UsageError(f"Commands start with a slash: /{word}")
