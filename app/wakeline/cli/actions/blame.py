"""Printing who wrote the lines of a file."""

import os
import re
from argparse import Namespace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from wakeline.cli.launch_options import workspace_of
from wakeline.cli.output import say, say_json, warn
from wakeline.config.config import load_config
from wakeline.config.environment import expand_user
from wakeline.config.secrets.known_secrets import secrets_of
from wakeline.config.workspace.workspace import Workspace
from wakeline.core.errors import UsageError
from wakeline.core.file_changes import Author
from wakeline.core.text import count, one_line
from wakeline.core.values import Json
from wakeline.host.changes.blame import authors_of
from wakeline.host.display.reports import local_time
from wakeline.ledger.store import Store

_PLACE = re.compile(r"(?P<path>.+?):(?P<first>\d{1,9})(?:-(?P<last>\d{1,9})|:\d+)?:?", re.DOTALL)


class _Range(NamedTuple):
    start: int
    end: int
    author: Author | None


def print_blame(args: Namespace) -> None:
    root = workspace_of(args)
    place = None if os.path.lexists(root / expand_user(args.place)) else _PLACE.fullmatch(args.place)
    path = Path(os.path.realpath(root / expand_user(place["path"] if place else args.place)))
    store = Store.at(args.state_file)
    authors = authors_of(path, store)
    warn(*store.notices)
    first, last = (int(place["first"]), int(place["last"] or place["first"])) if place else (1, len(authors))
    if place and not 1 <= first <= min(last, len(authors)):
        raise UsageError(f"{place['path']} has {count(len(authors), 'line')}, counted from 1.")

    secrets = secrets_of(load_config(), Workspace(root))
    secrets.refresh(thorough=True)
    ranges = []
    for author, lines in groupby(range(first, min(last, len(authors)) + 1), key=lambda line: authors[line - 1]):
        numbers = list(lines)
        ranges.append(_Range(numbers[0], numbers[-1], secrets.mask_all(author)))
    if args.json:
        say_json([_as_data(lines) for lines in ranges])
    else:
        say("\n".join(map(_as_text, ranges)))


def _as_data(lines: _Range) -> Json:
    author = lines.author
    return {
        "start": lines.start,
        "end": lines.end,
        "session_id": author and author.session_id,
        "request": author and author.request,
        "model": author and author.model,
        "seq": author and author.seq,
    }


def _as_text(lines: _Range) -> str:
    numbers = f"{lines.start}-{lines.end}" if lines.end > lines.start else str(lines.start)
    author = lines.author
    if not author:
        return f"{numbers:<11}-"
    step = f"{author.session_id} #{author.seq}"
    return f"{numbers:<11}{step}  {local_time(author.time)}  {author.model}  {one_line(author.request, 80)}"
