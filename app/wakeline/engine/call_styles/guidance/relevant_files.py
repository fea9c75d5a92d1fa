"""Showing a small model the files that its request is about, since it is poor at finding them."""

import asyncio
from itertools import islice

from wakeline.config.workspace.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.state import State
from wakeline.core.text import one_line
from wakeline.engine.call_styles.guidance import short_files
from wakeline.engine.call_styles.guidance.file_ranking import rank_files
from wakeline.engine.call_styles.guidance.request_intent import read_intent
from wakeline.engine.call_styles.guidance.turn_history import events_of_turn
from wakeline.engine.calls import file_gate
from wakeline.engine.runtime import Runtime
from wakeline.tools.builtin.list_files import LIST_FILES
from wakeline.tools.files.walker import walk

_MOST_ENTRIES_WALKED = 2000
_MOST_FILES_SHOWN = 4
_MOST_FILES_LISTED = 30
_MOST_REQUEST_CHARACTERS = 300


async def show_relevant_files(runtime: Runtime) -> None:
    """List the project's files and show the likeliest, once in a turn, before its first request."""
    state = runtime.state
    if not (state.turn and state.prepared) or state.turn.reply or state.unshown:
        return
    if not short_files.can_read_files(runtime):
        return
    if any(isinstance(event, e.FileShown) for event in events_of_turn(state)):
        return
    request = state.turn.request
    paths, ranked = await asyncio.to_thread(_list_and_rank, runtime.workspace, request)
    room_characters = state.prepared.profile.window * 3 // 4
    events: list[e.Event] = []
    if paths and await _should_list_files(runtime, state):
        events.append(_listing(paths))
    for path in ranked[:_MOST_FILES_SHOWN]:
        view = short_files.view_unchecked(runtime, path)
        if not view or len(view.text) > room_characters or any(record.event == view for record in state.history):
            continue
        if allowed_view := await short_files.view_for_model(runtime, path):
            room_characters -= len(allowed_view.text)
            events.append(allowed_view)
    if events:  # A small model answers whatever came last.
        events.append(e.NoteAdded("request", f"My request was: {one_line(request, _MOST_REQUEST_CHARACTERS)}"))
    for event in events:
        runtime.append(event)


def _list_and_rank(workspace: Workspace, request: str) -> tuple[list[str], list[str]]:
    """Return the project's files, and those of the short ones that bear on the request, best first."""
    entries = islice(walk(workspace.root, workspace), _MOST_ENTRIES_WALKED)
    paths = [entry.relative for entry in entries if not (entry.is_folder or entry.is_link)]
    texts = {}
    for path in paths:
        if path == "AGENTS.md":  # It is in the system prompt.
            continue
        if data := short_files.read_short_file(workspace, path):
            texts[path] = data.decode()
    return paths, rank_files(read_intent(request), texts, most_named=_MOST_FILES_SHOWN)


async def _should_list_files(runtime: Runtime, state: State) -> bool:
    was_listed = any(isinstance(record.event, e.NoteAdded) and record.event.kind == "files" for record in state.history)
    if was_listed or LIST_FILES.name not in runtime.tools:
        return False
    decision = await file_gate.decide(runtime, LIST_FILES, ".")
    return decision.allowed


def _listing(paths: list[str]) -> e.NoteAdded:
    more = ", and more" if len(paths) > _MOST_FILES_LISTED else ""
    return e.NoteAdded("files", f"The project's files: {', '.join(paths[:_MOST_FILES_LISTED])}{more}")
