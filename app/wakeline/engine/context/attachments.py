"""Showing attachments to the model, as far as its window has room."""

import re
from collections.abc import Mapping

from wakeline.core import events as e
from wakeline.core.text import count, fenced, one_line
from wakeline.core.tokens import CAUTIOUS_BYTES, text_bytes
from wakeline.core.values import PIPED, Attachment
from wakeline.engine.call_styles.choice import style_for
from wakeline.engine.context.request_prefix import warn_once
from wakeline.engine.context.window import limit_tokens, start_tokens
from wakeline.engine.runtime import Runtime

_LEAST_ROOM_TOKENS = 600
_PAGE_MARKER = re.compile(r"^\[Page (\d+) of \d+", re.MULTILINE)
_NUMBERED_LINE = re.compile(r"^(\d+)\t", re.MULTILINE)


def read_attachments(runtime: Runtime) -> dict[Attachment, bytes | None]:
    """Read from the disk each attachment that the model has yet to see."""
    return {file: runtime.journal.blobs.get(file.blob) for file in runtime.state.unshown}


def show_attachments(runtime: Runtime, contents: Mapping[Attachment, bytes | None]) -> None:
    """Append the text of each attachment, which is None if it was lost. Together they get two thirds of the room."""
    state = runtime.state
    assert state.prepared
    if not state.prepared.profile.vision:
        _warn_of_images(runtime)
    if not contents:
        return
    room_tokens = max(limit_tokens(runtime) - start_tokens(state), _LEAST_ROOM_TOKENS)
    sizes = {file: len(data or b"") for file, data in contents.items()}
    shares = _share_out(room_tokens * CAUTIOUS_BYTES * 2 // 3, sizes)
    for file, data in contents.items():
        runtime.append(e.FileShown(file, _text_to_show(runtime, file, data, room_bytes=shares[file])))
    if style_for(state.prepared.profile).wording.repeats_request and state.turn:
        runtime.append(e.NoteAdded("request", f"My request was: {one_line(state.turn.request, 300)}"))


def _warn_of_images(runtime: Runtime) -> None:
    """Warn of each image since the model's last reply, for a model that cannot see them."""
    state = runtime.state
    for record in reversed(state.history):
        event = record.event
        if isinstance(event, e.ModelReplied):
            break
        if isinstance(event, e.MessageSent | e.MessageQueued | e.MessageDelivered | e.NodeStarted | e.CallFinished):
            for image in event.images:
                warn_once(runtime, f"{state.settings_in_use.model} cannot see images, so {image.name} is left out.")


def _share_out(room_bytes: int, sizes: dict[Attachment, int]) -> dict[Attachment, int]:
    """Give short files all the bytes that they need, and long ones equal shares of what is left."""
    shares: dict[Attachment, int] = {}
    for file in sorted(sizes, key=lambda file: sizes[file]):
        files_left = len(sizes) - len(shares)
        shares[file] = min(sizes[file], room_bytes // files_left)
        room_bytes -= shares[file]
    return shares


def _text_to_show(runtime: Runtime, file: Attachment, data: bytes | None, *, room_bytes: int) -> str:
    """Return what the model is told of an attachment, and warn the user if that is not all of it."""
    if data is None:
        warn_once(runtime, f"The stored copy of {file.name} was lost, so it is not attached.")
        return f"[The user attached {file.name}, but it was lost. Read it if you need it.]"
    if len(data) <= room_bytes:
        text = data.decode(errors="replace").removesuffix("\n")
        return f"[The user attached {file.name}:]\n{fenced(text)}"

    text = data[:room_bytes].decode(errors="ignore")  # The cut may fall within a character.
    lines_shown = text.count("\n")
    whole_lines = text.rpartition("\n")[0]
    if text_bytes(whole_lines) > room_bytes // 2:
        text = whole_lines
    if file.kind == "pdf":
        part = f"its text as far as page {_last_number(_PAGE_MARKER, text)}"
    elif file.kind == "notebook":
        part = f"its cells as far as line {_last_number(_NUMBERED_LINE, text)}"
    elif lines_shown:
        total_lines = data.rstrip(b"\n").count(b"\n") + 1
        part = f"the first {lines_shown:,} of its {total_lines:,} lines"
    else:
        part = f"its first {count(len(text), 'character')}"
    runtime.append(e.NoticeShown(f"{file.name} is too long for the model's window, so it gets only {part}.", "warning"))
    advice = _how_to_read_on(runtime, file, text, lines_shown=lines_shown)
    return f"[The user attached {file.name}. Here is only {part}. {advice}.]\n{fenced(text)}"


def _last_number(pattern: re.Pattern[str], text: str) -> int:
    numbers = pattern.findall(text)
    return int(numbers[-1]) if numbers else 1


def _how_to_read_on(runtime: Runtime, file: Attachment, text: str, *, lines_shown: int) -> str:
    if not file.seen and (file.name == PIPED or file.original):
        return "The rest cannot be had"
    if file.kind == "notebook":
        return f"Read on with read_file and start_line={_last_number(_NUMBERED_LINE, text)}"
    assert runtime.state.prepared
    is_told_of_pages = not style_for(runtime.state.prepared.profile).wording.brief
    if file.kind == "pdf" and (is_told_of_pages or file.name != file.path):
        return f'Read on with read_file and pages="{_last_number(_PAGE_MARKER, text)}-"'
    is_folder = file.first_line == 0
    if is_folder:
        return "Use list_files"
    return f"Read on with read_file and start_line={file.first_line + lines_shown}"
