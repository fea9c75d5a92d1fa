"""Putting attachments before the model, as far as its window has room."""

from wakeline.core import events as e
from wakeline.core.text import count, fenced, one_line
from wakeline.core.tokens import CAUTIOUS_BYTES, text_bytes
from wakeline.core.values import PIPED, Attachment
from wakeline.engine.call_styles.choice import style_for
from wakeline.engine.context.request_prefix import warn_once
from wakeline.engine.context.window import limit_tokens, start_tokens
from wakeline.engine.runtime import Runtime


def show_attachments(runtime: Runtime) -> None:
    state = runtime.state
    assert state.prepared
    for record in () if state.prepared.profile.vision else reversed(state.history):
        if isinstance(record.event, e.ModelReplied):
            break
        for image in getattr(record.event, "images", ()):
            warn_once(runtime, f"{state.settings.model} cannot see images, so {image.name} is left out.")
    if not state.unshown:
        return
    room = max(limit_tokens(runtime) - start_tokens(state), 600) * CAUTIOUS_BYTES * 2 // 3
    contents = {file: runtime.journal.blobs.get(file.blob) for file in state.unshown}
    # Short ones are whole, and the long share what those leave.
    shares = {}
    for left, file in enumerate(sorted(contents, key=lambda each: len(contents[each] or b"")), -len(contents)):
        shares[file] = min(len(contents[file] or b""), room // -left)
        room -= shares[file]
    for file, data in contents.items():
        runtime.append(e.FileShown(file, _shown(runtime, file, data, shares[file])))
    if style_for(state.prepared.profile).wording.repeats_request and state.turn:
        runtime.append(e.NoteAdded("request", f"My request was: {one_line(state.turn.request, 300)}"))


def _shown(runtime: Runtime, file: Attachment, data: bytes | None, room: int) -> str:
    if data is None:
        warn_once(runtime, f"The stored copy of {file.name} was lost, so it is not attached.")
        return f"[The user attached {file.name}, but it was lost. Read it if you need it.]"
    text = data[:room].decode(errors="ignore" if len(data) > room else "replace")
    if len(data) <= room:
        return f"[The user attached {file.name}:]\n{fenced(text.removesuffix(chr(10)))}"
    whole_lines = text.rpartition("\n")[0]
    text = whole_lines if text_bytes(whole_lines) > room // 2 else text
    shown, total = text.count("\n") + (text is whole_lines), data.rstrip(b"\n").count(b"\n") + 1
    part = f"the first {shown:,} of its {total:,} lines" if shown else f"its first {count(len(text), 'character')}"
    runtime.append(e.NoticeShown(f"{file.name} is too long for the model's window, so it gets only {part}.", "warning"))
    rest = f"Read on with read_file and start_line={file.first_line + shown}" if file.first_line else "Use list_files"
    rest = "The rest cannot be had" if file.name == PIPED and not file.seen else rest
    return f"[The user attached {file.name}. Here is only {part}. {rest}.]\n{fenced(text)}"
