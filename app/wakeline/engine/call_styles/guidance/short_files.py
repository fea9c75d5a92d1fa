"""Reading short text files on the model's behalf, within what it would be allowed to read itself."""

import hashlib
from contextlib import suppress

from wakeline.config.workspace.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.errors import ToolError
from wakeline.core.masked_text import decode_and_mask
from wakeline.core.text import fenced
from wakeline.core.values import Attachment
from wakeline.engine.calls import file_gate
from wakeline.engine.runtime import Runtime
from wakeline.tools.builtin.read_file import READ_FILE

LARGEST_BYTES = 4000


def can_read_files(runtime: Runtime) -> bool:
    return READ_FILE.name in runtime.tools and not runtime.journal.state.settings.executor


def read_short_file(workspace: Workspace, name: str) -> bytes | None:
    """Return a file's contents if it is short, is text and is not of a kind that holds secrets."""
    with suppress(OSError, ToolError, UnicodeDecodeError):
        path = workspace.resolve(name)
        if path.is_file() and path.stat().st_size <= LARGEST_BYTES and not workspace.may_hold_secrets(path):
            data = path.read_bytes()
            if "\0" not in data.decode():
                return data
    return None


def view_unchecked(runtime: Runtime, name: str) -> e.FileShown | None:
    """Build the event that would show a short file, without regard to rules and hooks."""
    if not can_read_files(runtime):
        return None
    data = read_short_file(runtime.workspace, name)
    if data is None:
        return None
    text = decode_and_mask(data, runtime.journal.secrets)
    blob = runtime.journal.blobs.put(text.encode(), sync=False)
    file = Attachment(name, blob, 1, seen=(name, hashlib.sha256(data).hexdigest()))
    code_block = fenced(text.removesuffix("\n"))
    return e.FileShown(file, f"{name}:\n{code_block}")


def view_for_own_use(runtime: Runtime, name: str) -> e.FileShown | None:
    """Return a short file that the model could read without asking. To show it one, use `view_for_model`."""
    return view_unchecked(runtime, name) if file_gate.is_cleared(runtime, name) else None


async def view_for_model(runtime: Runtime, name: str) -> e.FileShown | None:
    """Put a short file to the gate, and return it if the model may be shown it."""
    if not view_unchecked(runtime, name):
        return None
    decision = await file_gate.decide(runtime, READ_FILE, name)
    if not decision.allowed:
        return None
    return view_unchecked(runtime, name)  # A hook may have changed it.


def contents_of(view: e.FileShown | None) -> str:
    """Return a file's text without the name and the fences around it."""
    if not view:
        return ""
    lines = view.text.split("\n")[2:-1]
    return "".join(f"{line}\n" for line in lines)
