"""Telling the agent's lines from those of others by their text, wherever in a file they have gone."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from wakeline.core.values import Delta
from wakeline.engine.rewind.changes import as_text, text_of
from wakeline.ledger.blobs import Blobs


class Authorship(NamedTuple):
    """Whose the lines are that a file has had, without their indentation.

    Where the agent has moved one of someone else's, or a rewind has brought it back, it looks like the agent's own.
    """

    agents: set[str]
    others: set[str]  # These are not committed, and the agent has written none that are like them.
    displaced: set[str]  # These are someone else's and not committed, and the session took them out of the file.


def authorship_of(changes: Iterable[Delta], committed: bytes | None, blobs: Blobs) -> Authorship:
    agents: set[str] = set()
    found: set[str] = set()
    added: set[str] = set()
    displaced: set[str] = set()
    for delta in changes:
        before, after = count_lines(text_of(delta.before, blobs)), count_lines(text_of(delta.after, blobs))
        found.update(before)
        added.update(line for line, times in after.items() - before.items() if times > before[line])
        displaced |= before.keys() - after.keys() - agents
        agents |= after.keys() - before.keys() - displaced
    in_git = count_lines(as_text(committed)).keys()
    return Authorship(agents, others=bare_lines(found - added - in_git), displaced=bare_lines(displaced - in_git))


def bare_lines(lines: Iterable[str]) -> set[str]:
    """Return the lines that say something, without their indentation. A bracket by itself is nobody's."""
    return {line.strip() for line in lines if any(map(str.isalnum, line))}


def count_lines(text: str | None) -> Counter[str]:
    return Counter(filter(None, map(str.strip, (text or "").split("\n"))))
