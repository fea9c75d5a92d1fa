"""The user's own slash commands: Markdown files, each a message with places for arguments."""

import re
import shlex
from functools import partial
from itertools import islice
from pathlib import Path

from wakeline.config import environment
from wakeline.config.front_matter import read_markdown
from wakeline.core.errors import UsageError
from wakeline.core.text import one_line
from wakeline.host.session.session import Session
from wakeline.host.slash.command import Command, Result
from wakeline.host.slash.turns import task

_MOST_FILES = 500
_PLACE = re.compile(r"\\?\$(ARGUMENTS\b|[1-9](?![\d.,]\d|\d))")


def own_commands(session: Session, taken: set[str]) -> list[Command]:
    """The workspace's replace the user's. Neither replaces one of ours."""
    folders = [
        environment.home() / "commands",
        *[session.project.root / ".wakeline/commands"] * session.project.trusted,
    ]
    found = {}
    for folder in dict.fromkeys(folders):
        for path in sorted(islice(folder.rglob("[!.]*.[mM][dD]"), _MOST_FILES)):
            name = re.sub(r"[^\w-]+", "-", str(path.relative_to(folder).with_suffix(""))).lower()
            try:
                if name in taken:
                    raise UsageError(f"/{name} is one of wakeline's own. Rename the file")
                if path.is_file() and name != "readme":
                    found[name] = _command(name, path)
            except (UsageError, OSError) as error:
                session.warn(f"The command {path} is not used: {getattr(error, 'strerror', error)}.")
    return list(found.values())


def _command(name: str, path: Path) -> Command:
    fields, body = read_markdown(path)
    if not body:
        raise UsageError("it is empty")
    usage = fields.get("argument-hint") or "[ARGUMENTS]" * bool(_PLACE.search(body))
    description = fields.get("description") or body.partition("\n")[0].lstrip("# ")
    return Command(name, partial(_send, body), one_line(usage, 30), one_line(description))


async def _send(body: str, session: Session, arguments: str) -> Result:
    try:
        words = shlex.split(arguments)
    except ValueError:  # an apostrophe
        words = arguments.split()

    used = False

    def filled(place: re.Match[str]) -> str:
        nonlocal used
        if place[0].startswith("\\"):
            return place[0][1:]
        if place[1] != "ARGUMENTS" and int(place[1]) > len(words):  # It may be a price, or a piece of shell.
            return place[0]
        used = True
        return arguments if place[1] == "ARGUMENTS" else words[int(place[1]) - 1]

    text = _PLACE.sub(filled, body)
    return await task(session, text if used else f"{text}\n\n{arguments}".strip())
