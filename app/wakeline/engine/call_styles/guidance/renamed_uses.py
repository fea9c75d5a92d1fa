"""After a small model has replaced a name in one place, showing it the next place where the old name stands."""

import asyncio
from pathlib import PurePath

from wakeline.core import events as e
from wakeline.core.state import State
from wakeline.engine.call_styles.guidance import file_views
from wakeline.engine.call_styles.guidance.edit_progress import measure_progress
from wakeline.engine.call_styles.guidance.relevant_files import read_project
from wakeline.engine.call_styles.guidance.turn_history import events_of_request, request_text
from wakeline.engine.call_styles.guidance.word_matches import holds_name
from wakeline.engine.runtime import Runtime


async def show_next_use(runtime: Runtime) -> None:
    state = runtime.state
    progress = measure_progress(state)
    since_reply = _events_since_reply(state)
    has_just_changed = any(isinstance(event, e.CallFinished) and event.changed for event in since_reply)
    if not (progress.old_names and has_just_changed) or file_with_old_name(state):
        return
    _, texts = await asyncio.to_thread(read_project, runtime.workspace, request_text(state))
    for name in progress.old_names:
        holders = [path for path, text in texts.items() if holds_name(text, name)]
        for path in [path for path in holders if _is_linked(path, progress.changed, texts)]:
            view = await file_views.allowed_view(runtime, path, name)
            if view and holds_name(file_views.contents_of(view), name):
                runtime.append(view)
                runtime.append(e.NoteAdded("old_name", f"{path} still has {name}.", basis=path))
                return


def _is_linked(path: str, changed: set[str], texts: dict[str, str]) -> bool:
    """Tell whether a file is a changed one, names one or is named by one. In any other the name is a coincidence."""

    def names(source: str, target: str) -> bool:
        return holds_name(texts.get(source, ""), PurePath(target).stem)

    return path in changed or any(names(path, other) or names(other, path) for other in changed)


def file_with_old_name(state: State) -> str:
    """Return the file that the model has just been told still holds an old name, if any."""
    notes = (event for event in _events_since_reply(state) if isinstance(event, e.NoteAdded))
    return next((note.basis for note in notes if note.kind == "old_name"), "")


def _events_since_reply(state: State) -> list[e.Event]:
    events = events_of_request(state)
    replies = [index for index, event in enumerate(events) if isinstance(event, e.ModelReplied)]
    return events[replies[-1] + 1 :] if replies else events
