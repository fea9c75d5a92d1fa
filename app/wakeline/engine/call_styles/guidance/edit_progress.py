"""How far a small model has come with an edit, judged by what it did and never by what it says."""

import re
from collections import Counter
from dataclasses import dataclass, field

from wakeline.core import events as e
from wakeline.core.checks import verdict_of
from wakeline.core.state import State
from wakeline.core.text import some_of
from wakeline.core.values import ToolCall
from wakeline.engine.call_styles.guidance.turn_history import (
    announced_file,
    events_of_request,
    request_text,
    stated_need,
)

_MOST_WASTED_TRIES = 2
_NAME = re.compile(r"[^\W\d]\w+")
_COMMAND_NOT_FOUND = 127


@dataclass(slots=True)
class Progress:
    tries: Counter[str] = field(default_factory=Counter)  # How often each file was announced.
    changed: set[str] = field(default_factory=set)
    broken: set[str] = field(default_factory=set)  # The last change brought them an error or a warning.
    read: set[str] = field(default_factory=set)
    not_shown: set[str] = field(default_factory=set)  # These could not be shown for a rewrite.
    old_names: list[str] = field(default_factory=list)  # The names in the request that a change has replaced.
    was_refused: bool = False
    failing_check: str = ""  # The command line of a test, linter or build whose last run failed.
    is_check_due: bool = False  # A file has changed since it ran.


def measure_progress(state: State) -> Progress:
    progress = Progress()
    request = request_text(state)
    calls: dict[str, ToolCall] = {}
    for event in events_of_request(state):
        match event:
            case e.ModelReplied():
                calls |= {call.id: call for call in event.calls}
                if event.announces:
                    progress.tries[event.announces] += 1
            case e.ReviewFinished():
                progress.tries.clear()
            case e.NoteAdded(kind="diagnostics"):
                progress.broken |= {path for path in progress.changed if f"\n{path}:" in event.text}
            case e.NoteAdded(kind="not_shown"):
                progress.not_shown.add(event.basis)
            case e.FilesChanged():
                progress.changed |= {delta.shown for delta in event.changes}
            case e.CallFinished():
                call = calls.get(event.call_id)
                _count_result(progress, event, str(call.arguments.get("command", "")) if call else "")
                if event.changed:
                    progress.old_names += _replaced_names(event.diff, request)
    return progress


def _count_result(progress: Progress, result: e.CallFinished, command: str) -> None:
    if result.outcome not in ("ok", "failed"):
        progress.was_refused = True
    elif result.changed:
        progress.changed.update(result.changed_files)
        progress.broken.clear()  # A change to one file may mend another.
        if "\nWarning: " in result.output:
            progress.broken.add(result.changed)
        progress.is_check_due = bool(progress.failing_check)
    elif result.checks and result.exit_code != _COMMAND_NOT_FOUND:
        progress.failing_check = command if verdict_of(result.checks) == "failed" else ""
        progress.is_check_due = False
    else:
        progress.read.update(result.seen_files)


def _replaced_names(diff: str, request: str) -> list[str]:
    """List the names that a diff replaces with another, where the request holds both."""
    lines = [line for line in diff.split("\n") if not line.startswith(("---", "+++"))]
    removed = {name for line in lines if line.startswith("-") for name in _NAME.findall(line)}
    added = {name for line in lines if line.startswith("+") for name in _NAME.findall(line)}
    in_request = set(_NAME.findall(request))
    return sorted((removed - added) & in_request) if (added - removed) & in_request else []


def shortfall(state: State) -> str:
    """Say what is still wrong with the work on the request, if anything is known to be."""
    progress = measure_progress(state)
    if progress.was_refused:
        return ""
    if progress.broken:
        return f"The change has left an error in {some_of(sorted(progress.broken))}."
    if progress.changed and progress.failing_check and not progress.is_check_due:
        return f"`{progress.failing_check}` still fails."
    if not progress.changed and (progress.tries or stated_need(state) in ("edit", "new test")):
        return "No file has been changed."
    return ""


def is_out_of_tries(state: State) -> bool:
    """Tell whether too many rewrites have come to nothing. The count begins again when the user resumes the turn."""
    progress = measure_progress(state)
    replies = [event for event in events_of_request(state) if isinstance(event, e.ModelReplied)]
    steps = state.turn.spent.steps if state.turn else 0
    recent_tries = sum(bool(reply.announces) for reply in replies[max(len(replies) - steps, 0) :])
    tries = min(recent_tries, progress.tries.total())
    if announced_file(state):  # The last is still under way.
        tries -= 1
    return tries - len(progress.changed) >= _MOST_WASTED_TRIES
