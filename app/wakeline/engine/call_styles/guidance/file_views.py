"""Showing a text file on the model's behalf, within what it would be allowed to read itself.

A short file is shown whole. Of a longer one it gets the part that best matches what it is working on.
"""

import asyncio
import hashlib
from contextlib import suppress

from wakeline.config.workspace.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.errors import ToolError
from wakeline.core.masked_text import decode_and_mask
from wakeline.core.text import fenced
from wakeline.core.values import Attachment
from wakeline.engine.call_styles.guidance.excerpts import best_excerpt
from wakeline.engine.calls import file_gate
from wakeline.engine.runtime import Runtime
from wakeline.policy.approval import Allowed
from wakeline.tools.builtin.read_file import READ_FILE

_LARGEST_WHOLE_BYTES = 3000
_LARGEST_BYTES = 100_000
_EXCERPT_HEADING = "Part of {}:"
_ALREADY_READ = Allowed("mode", "the model has read it")


def can_read_files(runtime: Runtime) -> bool:
    return READ_FILE.name in runtime.tools and not runtime.journal.state.settings.executor


def read_text_file(workspace: Workspace, name: str) -> bytes | None:
    """Return a file's contents if it is text, is not very large and is not of a kind that holds secrets."""
    with suppress(OSError, ToolError, UnicodeDecodeError):
        path = workspace.resolve(name)
        if path.is_file() and path.stat().st_size <= _LARGEST_BYTES and not workspace.may_hold_secrets(path):
            data = path.read_bytes()
            if "\0" not in data.decode():
                return data
    return None


async def allowed_view(runtime: Runtime, name: str, topic: str) -> e.FileShown | None:
    """Put a file to the gate, and return the event that shows it if the model may see it."""
    view = await asyncio.to_thread(_build_view, runtime, name, topic) if can_read_files(runtime) else None
    if not view:
        return None
    decision = await file_gate.decide(runtime, READ_FILE, name, _ALREADY_READ if _has_read(runtime, name) else None)
    if not decision.allowed:
        return None
    return await asyncio.to_thread(_build_view, runtime, name, topic)  # A hook may have changed it.


def _has_read(runtime: Runtime, name: str) -> bool:
    """Tell whether a read of the file was allowed in this turn, perhaps by the user."""
    state = runtime.state
    events = (record.event for record in state.history if state.turn and record.seq > state.turn.began)
    return any(
        isinstance(event, e.CallFinished) and event.tool == READ_FILE.name and name in event.seen_files
        for event in events
    )


def _build_view(runtime: Runtime, name: str, topic: str) -> e.FileShown | None:
    data = read_text_file(runtime.workspace, name)
    if data is None:
        return None
    text = decode_and_mask(data, runtime.journal.secrets).removeprefix("\ufeff").replace("\r\n", "\n")
    heading, first_line = f"{name}:", 1
    if len(data) > _LARGEST_WHOLE_BYTES:
        heading = _EXCERPT_HEADING.format(name)
        first_line, text = best_excerpt(text, topic)
        if len(text) > _LARGEST_WHOLE_BYTES:  # It is one very long line.
            return None
    blob = runtime.journal.blobs.put(text.encode(), sync=False)
    file = Attachment(name, blob, first_line, seen=(name, hashlib.sha256(data).hexdigest()))
    code_block = fenced(text.removesuffix("\n"))
    return e.FileShown(file, f"{heading}\n{code_block}")


def is_excerpt(view: e.FileShown) -> bool:
    return view.text.startswith(_EXCERPT_HEADING.format(view.file.name))


def contents_of(view: e.FileShown) -> str:
    """Return the text that a view shows, without the heading and the fences around it."""
    lines = view.text.split("\n")[2:-1]
    return "".join(f"{line}\n" for line in lines) if any(lines) else ""
