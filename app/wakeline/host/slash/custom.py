"""The user's own slash commands: Markdown files, each a message with placeholders for arguments."""

import asyncio
import re
import shlex
from functools import partial
from itertools import islice
from pathlib import Path

from wakeline.config import environment
from wakeline.config.formats.front_matter import read_markdown
from wakeline.config.workspace.workspace import Workspace
from wakeline.core.errors import UsageError
from wakeline.core.text import one_line
from wakeline.host.session.session import Session
from wakeline.host.slash.callers import ANYONE
from wakeline.host.slash.command import Command, Context, Result
from wakeline.host.slash.turns import task
from wakeline.host.workspace.remote_limits import check_paths, mentioned_paths

_MOST_FILES = 500
_LONGEST_USAGE = 30  # characters
# This is $ARGUMENTS, or $1 to $9 unless it begins a longer number. A backslash before it escapes it.
_PLACEHOLDER = re.compile(r"\\?\$(ARGUMENTS\b|[1-9](?![\d.,]\d|\d))")


async def own_commands(session: Session, taken: set[str]) -> list[Command]:
    """Read the user's commands and the workspace's, which replace them. Neither replaces a name that is `taken`."""
    folders = [environment.home() / "commands"]
    if session.checkout.trusted:
        folders.append(session.checkout.root / ".wakeline/commands")
    commands, warnings = await asyncio.to_thread(_read_commands, folders, taken)
    session.audience.warn(*warnings)
    return commands


def _read_commands(folders: list[Path], taken: set[str]) -> tuple[list[Command], list[str]]:
    commands = {}
    warnings = []
    for folder in dict.fromkeys(folders):
        for path in sorted(islice(folder.rglob("[!.]*.[mM][dD]"), _MOST_FILES)):
            name = re.sub(r"[^\w-]+", "-", str(path.relative_to(folder).with_suffix(""))).lower()
            try:
                if name in taken:
                    raise UsageError(f"/{name} is one of wakeline's own. Rename the file")
                if path.is_file() and name != "readme":
                    commands[name] = _read_command(name, path)
            except (UsageError, OSError) as error:
                warnings.append(f"The command {path} is not used: {getattr(error, 'strerror', error)}.")
    return list(commands.values()), warnings


def _read_command(name: str, path: Path) -> Command:
    fields, body = read_markdown(path)
    if not body:
        raise UsageError("it is empty")
    usage = fields.get("argument-hint") or ""
    if not usage and _PLACEHOLDER.search(body):
        usage = "[ARGUMENTS]"
    description = fields.get("description") or body.partition("\n")[0].lstrip("# ")
    return Command(name, partial(_send, body), one_line(usage, _LONGEST_USAGE), one_line(description), callers=ANYONE)


async def _send(body: str, context: Context, arguments: str) -> Result:
    session = context.session
    message = _fill_in(body, arguments)
    waiting = session.state.pending
    if context.front_end.is_remote:
        await asyncio.to_thread(_check_added_mentions, session.runtime.workspace, body, message)
    return await task(context, message, typed_ahead=session.state.pending != waiting)


def _fill_in(body: str, arguments: str) -> str:
    """Put the arguments in the body's placeholders, or after the body if it uses none of them."""
    try:
        words = shlex.split(arguments)
    except ValueError:  # An apostrophe looks like a quote that is never closed.
        words = arguments.split()

    is_any_used = False

    def value_of(placeholder: re.Match[str]) -> str:
        nonlocal is_any_used
        written = placeholder[0]
        name = placeholder[1]
        if written.startswith("\\"):
            return written[1:]
        if name != "ARGUMENTS" and int(name) > len(words):  # It may be a price, or a piece of shell.
            return written
        is_any_used = True
        return arguments if name == "ARGUMENTS" else words[int(name) - 1]

    text = _PLACEHOLDER.sub(value_of, body)
    return text if is_any_used else f"{text}\n\n{arguments}".strip()


def _check_added_mentions(workspace: Workspace, body: str, message: str) -> None:
    """Refuse a file outside the workspace that the arguments have made a mention of. The body's own are the user's."""
    own = set(mentioned_paths(body))
    check_paths(workspace, [path for path in mentioned_paths(message) if path not in own])
