"""Showing a small model the files that its request is about, since it is poor at finding them."""

import asyncio
from itertools import islice

from wakeline.config.workspace.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.state import State
from wakeline.core.text import one_line
from wakeline.engine.call_styles.guidance import file_views
from wakeline.engine.call_styles.guidance.file_ranking import rank_files
from wakeline.engine.call_styles.guidance.turn_history import events_of_request, request_text, stated_need
from wakeline.engine.call_styles.guidance.word_matches import names_file
from wakeline.engine.calls import file_gate
from wakeline.engine.runtime import Runtime
from wakeline.tools.builtin.list_files import LIST_FILES
from wakeline.tools.files.walker import walk

_MOST_FILES_SHOWN = 4
_MOST_ENTRIES_WALKED = 2000
_MOST_BYTES_READ = 4_000_000
_MOST_FILES_LISTED = 30
_MOST_REQUEST_CHARACTERS = 600
_CUE_TO_EDIT = "Call edit_file to change a file, or write_file to create one."
_CUES: dict[e.Need | None, str] = {
    "information": "If you can answer from what you see, call final_answer.",
    "edit": _CUE_TO_EDIT,
    "new test": _CUE_TO_EDIT,
    "execution": "Call execute_command to run a program, or edit_file to change a file.",
}


def restated_request(state: State) -> str:
    """Return the request, to be said again, since a small model answers whatever came last."""
    return f"My request was: {one_line(request_text(state), _MOST_REQUEST_CHARACTERS)}"


async def show_relevant_files(runtime: Runtime) -> None:
    """List the project's files and show the likeliest, once for each of the user's messages."""
    state = runtime.state
    if not state.prepared or not _is_due(state):
        return
    events = await _files_to_show(runtime, room_characters=state.prepared.profile.window * 3 // 4)
    cue = _CUES.get(stated_need(state), "")
    if events or cue:
        events.append(e.NoteAdded("request", f"{restated_request(state)}\n{cue}".strip()))
    for event in events:
        runtime.append(event)


def _is_due(state: State) -> bool:
    """Tell whether the model has done no more than say what the user needs, and has been shown nothing since."""
    events = events_of_request(state)
    if any(isinstance(event, e.ModelReplied) and not event.need for event in events):
        return False
    for event in reversed(events):
        if isinstance(event, e.ModelReplied):
            break
        if isinstance(event, e.NoteAdded) and event.kind == "request":
            return False
    return True


async def _files_to_show(runtime: Runtime, *, room_characters: int) -> list[e.Event]:
    state = runtime.state
    has_attachments = state.unshown or any(isinstance(event, e.FileShown) for event in events_of_request(state))
    if has_attachments or not file_views.can_read_files(runtime):
        return []
    request = request_text(state)
    paths, texts = await asyncio.to_thread(read_project, runtime.workspace, request)
    events: list[e.Event] = []
    if paths and await _should_list_files(runtime, state):
        events.append(_listing(paths))
    for path in await asyncio.to_thread(rank_files, request, texts, most=_MOST_FILES_SHOWN):
        view = await file_views.allowed_view(runtime, path, request)
        if view and len(view.text) <= room_characters and not any(record.event == view for record in state.history):
            room_characters -= len(view.text)
            events.append(view)
    return events


def read_project(workspace: Workspace, request: str) -> tuple[list[str], dict[str, str]]:
    """Return the paths of the project's files, and the texts of those that could be shown.

    Of a large project it reads the files that the request names, and then those nearest the top.
    """
    entries = islice(walk(workspace.root, workspace), _MOST_ENTRIES_WALKED)
    paths = [entry.relative for entry in entries if not (entry.is_folder or entry.is_link)]
    texts = {}
    room_bytes = _MOST_BYTES_READ
    for path in sorted(paths, key=lambda path: (not names_file(request, path), path.count("/"))):
        data = file_views.read_text_file(workspace, path) if path != "AGENTS.md" else None  # It is in the prompt.
        if data:
            texts[path] = data.decode()
            room_bytes -= len(data)
        if room_bytes < 0:
            break
    return paths, texts


async def _should_list_files(runtime: Runtime, state: State) -> bool:
    was_listed = any(isinstance(record.event, e.NoteAdded) and record.event.kind == "files" for record in state.history)
    if was_listed or LIST_FILES.name not in runtime.tools:
        return False
    decision = await file_gate.decide(runtime, LIST_FILES, ".")
    return decision.allowed


def _listing(paths: list[str]) -> e.NoteAdded:
    more = ", and more" if len(paths) > _MOST_FILES_LISTED else ""
    return e.NoteAdded("files", f"The project's files: {', '.join(paths[:_MOST_FILES_LISTED])}{more}")
