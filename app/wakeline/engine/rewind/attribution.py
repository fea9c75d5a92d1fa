"""Deciding whether what changed while a command ran is this session's work, another's, or in doubt."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from wakeline.core import events as e
from wakeline.core.values import Delta
from wakeline.core.versions import UNRECORDED, kind
from wakeline.engine.rewind.mentions import Mentions
from wakeline.ledger.presence import Activity

TIME_TO_SAVE_S = 2  # A person is taken not to have saved a file during a command that was over sooner.
MAY_BE_YOURS = "it may be yours"


def doubted(delta: Delta, why: str) -> Delta:
    """Mark a change as doubtful. One that is already so keeps its first reason."""
    return delta if delta.doubtful else replace(delta, doubtful=True, doubt=why)


def exclude_other_sessions(changes: Sequence[Delta], others: Sequence[Activity], root: Path) -> list[Delta]:
    """Leave out what other sessions wrote, and put in doubt what their commands may have changed."""
    if not others:
        return list(changes)
    theirs: dict[str, list[tuple[Activity, Delta]]] = {}
    for activity in others:
        for delta in activity.changes or ():
            theirs.setdefault(delta.path.removeprefix(f"{root}/"), []).append((activity, delta))
    with_unknown_changes = next((activity for activity in others if activity.changes is None), None)
    with_missing_file = _whose_file_has_gone(theirs, root)
    ours = []
    for delta in changes:
        rest, suspects = _without_writes(delta, theirs.get(delta.path, []))
        if rest.before == rest.after:
            continue
        if with_unknown_changes:
            ours.append(doubted(rest, _may_be_theirs(with_unknown_changes)))
        elif suspects:
            ours.append(doubted(rest, _may_be_theirs(suspects[0])))
        elif with_missing_file and rest.after:
            ours.append(doubted(rest, _may_be_theirs(with_missing_file)))
        else:
            ours.append(rest)
    return ours


def _without_writes(delta: Delta, theirs: list[tuple[Activity, Delta]]) -> tuple[Delta, list[Activity]]:
    """Take other sessions' exact writes off both ends of a change.

    Return the rest, and who else may have had a part in it.
    """
    before, after = delta.before, delta.after
    unexplained = list(theirs)
    writes = [(activity, write) for activity, write in theirs if activity.kind == "write" and activity.is_over]
    for activity, write in writes:
        if before != after and write.before == before:
            before = write.after
            unexplained.remove((activity, write))
    for activity, write in reversed(writes):
        if before != after and write.after == after and (activity, write) in unexplained:
            after = write.before
            unexplained.remove((activity, write))
    return replace(delta, before=before, after=after), [activity for activity, _ in unexplained]


def _whose_file_has_gone(theirs: dict[str, list[tuple[Activity, Delta]]], root: Path) -> Activity | None:
    """Find another session whose newly written file is missing.

    Our command may have moved it, so any file that our command made may hold that work.
    """
    for path, changes in theirs.items():
        activity, last = changes[-1]
        if kind(last.after) == "file" and not os.path.lexists(root / path):
            return activity
    return None


def _may_be_theirs(activity: Activity) -> str:
    return f"it may be session {activity.session}'s" if activity.session else "it may be another session's"


def doubt_beside_users_command(changes: Sequence[Delta], records: Iterable[e.Record], since: int) -> list[Delta]:
    """Put every change in doubt if a `!command` that may change files has been running at any time after that seq."""
    if not users_commands_since(records, since):
        return list(changes)
    return [doubted(delta, f"{MAY_BE_YOURS}, made by a !command") for delta in changes]


def users_commands_since(records: Iterable[e.Record], since: int) -> list[str]:
    """Return each `!command` that may change files and has been running after that seq, with any output that it has."""
    typed: dict[str, str] = {}
    running: dict[str | int, str] = {}  # The keys are the ids of calls, and the numbers of the jobs that some became.
    ended = []
    for record in records:
        match event := record.event:
            case e.CommandTyped(check=False):
                typed[event.call.id] = str(event.call.arguments.get("command"))
            case e.CallStarted(effect="command") if event.call_id in typed:
                running[event.call_id] = typed[event.call_id]
            case e.JobStarted() if event.call_id in running:
                running[event.number] = running[event.call_id]
            case e.CallFinished(call_id=key, output=output) | e.JobEnded(number=key, last_lines=output):
                if (command := running.pop(key, None)) and record.seq > since:
                    ended.append(f"{command}\n{output or ''}")
            case e.SessionForked():  # What still runs is the parent's, which tells of it as any other session does.
                running.clear()
    return [*ended, *running.values()]


def doubt_unnamed_changes(changes: Sequence[Delta], mentions: Mentions, ignored: set[str]) -> list[Delta]:
    """Put in doubt each change that a command does not name. This is for one that left a person time to save a file."""
    unnamed = set(mentions.unnamed(changes, ignored))
    attributed = []
    for delta in changes:
        if delta not in unnamed:
            attributed.append(delta)
        elif delta.path in ignored and not delta.before:
            attributed.append(replace(delta, after=UNRECORDED))  # A build makes many such. They stay, unasked.
        else:
            attributed.append(doubted(delta, f"{MAY_BE_YOURS}, saved while a command ran"))
    return attributed
