"""What write_file and edit_file share: checking a change, showing it, and making it in one step."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from wakeline.core.diffs import diff_of
from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.secrets import MARKER
from wakeline.core.text import count, size, well_formed
from wakeline.core.values import FileChange
from wakeline.tools.files.encodings import error_handler
from wakeline.tools.files.placeholders import placeholder_warning
from wakeline.tools.files.reader import read_bytes, sha256
from wakeline.tools.files.syntax import syntax_remark
from wakeline.tools.files.writer import ChangedMeanwhileError, save
from wakeline.tools.tool import Action, ToolContext, ToolResult


def current_bytes(path: Path, context: ToolContext) -> bytes:
    """Refuses a file that is no longer as the model last saw it."""
    name, data = context.workspace.name(path), read_bytes(path, context)
    if context.seen_hash(name) not in (None, sha256(data)):
        raise ToolError(f"{name} has changed since you last read it. Read it again, then redo the change.")
    if not os.access(path, os.W_OK) or not path.stat().st_mode & 0o222:
        raise ToolError(f"{name} is read-only. Ask the user before changing that.")
    return data


def writable(new_text: str, old_text: str, codec: str, context: ToolContext) -> str:
    """Text from the model as it may go into a file that now holds `old_text`."""
    new_text = context.secrets.unmask(new_text, old_text)
    if stray := next((marker for marker in MARKER.findall(new_text) if marker not in old_text), None):
        raise ToolError(f"{stray} stands for a secret that is not in this file. Leave it out, and let the user add it.")
    if well_formed(new_text) != new_text:
        raise ToolError("The new text holds half of a surrogate pair. Write the character itself.")
    if not new_text.isascii() and codec == "utf-8" and well_formed(old_text) != old_text:
        advice = context.advice("", "Keep to ASCII, or make the change with <execute_command>.", "Keep to ASCII.")
        raise ToolError(f"This file is not UTF-8, so new text outside ASCII would not match the rest of it.{advice}")
    return new_text


def unread_caution(unread: Sequence[str]) -> str:
    """Tell the user why a change is asked about."""
    return f"It replaces {count(len(unread), 'line')} that the model has not read." if unread else ""


def unread_note(unread: Sequence[str]) -> str:
    """Tell the model what it has overwritten."""
    amount = size(sum(len(line.encode(errors="replace")) for line in unread))
    return f"Note: this replaced {count(len(unread), 'line')} that you had not read ({amount}). Tell the user so."


def _unread_lines_lost(name: str, old_text: str, new_text: str, context: ToolContext) -> list[str]:
    old, new = (
        Counter(line.strip() for line in context.secrets.mask(well_formed(text)).removeprefix("\ufeff").split("\n"))
        for text in (old_text, new_text)
    )
    unread = Counter(context.unread(name, list(old.elements())))
    return list((unread & (old - new)).elements())


def _check_may_create(path: Path, context: ToolContext) -> None:
    folder = next(each for each in path.parents if os.path.lexists(each))
    if folder.is_dir() and not os.access(folder, os.W_OK | os.X_OK):
        raise ToolError(f"Permission is denied to write in the folder {context.workspace.name(folder)}.")


def change_action(
    path: Path,
    context: ToolContext,
    *,
    before: bytes | None,
    old_text: str,
    new_text: str,
    codec: str,
    unquoted: bool,
    remark: str = "",
) -> Action:
    """Prepare a change. It is `unquoted` if the model did not have to give the text that it replaces."""
    name = context.workspace.name(path)
    if before is None:
        _check_may_create(path, context)
    try:
        after = new_text.encode(codec, error_handler(codec))
    except UnicodeEncodeError as error:
        raise ToolError(f"{codec} has no {error.object[error.start]!r}. Use other characters.") from None
    if after == before:
        return telling(path, f"Edit {name}", ToolResult(f"{name} already has that content, so nothing was changed."))
    diff, added, removed = diff_of(name, old_text, new_text, context.secrets)
    change = FileChange(name, None if before is None else sha256(before), sha256(after))
    done = f"Created {name} ({count(added, 'line')})." if before is None else f"Edited {name} (+{added} -{removed})."
    unread = _unread_lines_lost(name, old_text, new_text, context) if unquoted and old_text else []
    placeholder = placeholder_warning(path, context.secrets.mask(old_text), context.secrets.mask(new_text))
    said = [
        done,
        remark,
        unread_note(unread) if unread else "",
        f"Warning: {placeholder}" if placeholder else "",
        syntax_remark(path, None if before is None else old_text, new_text),
    ]

    async def run() -> ToolResult:
        # No waiting in here: an interrupt cannot fall between the write and its record.
        try:
            save(path, after, expected_hash=change.before)
        except ChangedMeanwhileError:
            advice = "Read it again, then redo the change."
            raise ToolError(f"{name} has just been changed by someone else. {advice}") from None
        return ToolResult(
            well_formed("\n".join(filter(None, said))), diff=diff, seen=(name, change.after), changed=name
        )

    summary = f"Create {name} (+{added})" if before is None else f"Edit {name} (+{added} -{removed})"
    return Action(Intent("edit", summary, diff, path, change=change, caution=unread_caution(unread)), run)


def telling(path: Path, summary: str, result: ToolResult) -> Action:
    """For a call that changes nothing but tells of a file's contents, and so passes the gate as a read."""

    async def run() -> ToolResult:
        return result

    return Action(Intent("read", summary, path=path, repeatable=True), run)
