"""What write_file and edit_file share: checking a change, showing it, and making it in one step."""

import asyncio
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from wakeline.core.cancellation import to_the_end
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

_WRITE_BITS = 0o222


def current_bytes(path: Path, context: ToolContext) -> bytes:
    """Read a file that is about to be changed. Refuse one that is read-only, or not as the model last saw it."""
    name = context.workspace.name(path)
    data = read_bytes(path, context)
    if context.seen_hash(name) not in (None, sha256(data)):
        raise ToolError(f"{name} has changed since you last read it. Read it again, then redo the change.")
    if not os.access(path, os.W_OK) or not path.stat().st_mode & _WRITE_BITS:
        raise ToolError(f"{name} is read-only. Ask the user before changing that.")
    return data


def text_to_write(new_text: str, old_text: str, codec: str, context: ToolContext) -> str:
    """Return the model's text with the file's secrets put back. Refuse text that would damage the file."""
    new_text = context.secrets.unmask(new_text, old_text)
    for marker in MARKER.findall(new_text):
        if marker not in old_text:
            raise ToolError(
                f"{marker} stands for a secret that is not in this file. Leave it out, and let the user add it."
            )
    if well_formed(new_text) != new_text:
        raise ToolError("The new text holds half of a surrogate pair. Write the character itself.")
    if not new_text.isascii() and codec == "utf-8" and well_formed(old_text) != old_text:
        advice = context.advice("", "Keep to ASCII, or make the change with <execute_command>.", "Keep to ASCII.")
        raise ToolError(f"This file is not UTF-8, so new text outside ASCII would not match the rest of it.{advice}")
    return new_text


def unread_caution(unread: Sequence[str]) -> str:
    """Return the reason for asking the user about a change that overwrites these lines, if there are any."""
    return f"It replaces {count(len(unread), 'line')} that the model has not read." if unread else ""


def unread_note(unread: Sequence[str]) -> str:
    """Return the note that tells the model what it has overwritten."""
    amount = size(sum(len(line.encode(errors="replace")) for line in unread))
    return f"Note: this replaced {count(len(unread), 'line')} that you had not read ({amount}). Tell the user so."


def _count_lines(text: str, context: ToolContext) -> Counter[str]:
    """Count each line of a file, in the form in which the model would have read it."""
    masked = context.secrets.mask(well_formed(text)).removeprefix("\ufeff")
    return Counter(line.strip() for line in masked.split("\n"))


def _unread_lines_lost(name: str, old_text: str, new_text: str, context: ToolContext) -> list[str]:
    old_lines = _count_lines(old_text, context)
    lost = old_lines - _count_lines(new_text, context)
    unread = Counter(context.unread(name, list(old_lines.elements())))
    return list((unread & lost).elements())


def _check_may_create(path: Path, context: ToolContext) -> None:
    folder = next(parent for parent in path.parents if os.path.lexists(parent))
    if folder.is_dir() and not os.access(folder, os.W_OK | os.X_OK):
        raise ToolError(f"Permission is denied to write in the folder {context.workspace.name(folder)}.")


def _encode(text: str, codec: str) -> bytes:
    try:
        return text.encode(codec, error_handler(codec))
    except UnicodeEncodeError as error:
        raise ToolError(f"{codec} has no {error.object[error.start]!r}. Use other characters.") from None


async def _write(path: Path, data: bytes, change: FileChange) -> None:
    try:
        # An interrupt waits for the write, or the file could change with no record of it.
        await to_the_end(asyncio.to_thread(save, path, data, expected_hash=change.before))
    except ChangedMeanwhileError:
        advice = "Read it again, then redo the change."
        raise ToolError(f"{change.path} has just been changed by someone else. {advice}") from None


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
    """Prepare a change. `before` is None for a new file.

    The change is `unquoted` if the model did not have to give the text that it replaces.
    """
    name = context.workspace.name(path)
    if before is None:
        _check_may_create(path, context)
    after = _encode(new_text, codec)
    if after == before:
        return read_only_action(
            path, f"Edit {name}", ToolResult(f"{name} already has that content, so nothing was changed.")
        )

    diff, added, removed = diff_of(name, old_text, new_text, context.secrets)
    if before is None:
        change = FileChange(name, None, sha256(after))
        summary = f"Create {name} (+{added})"
        report = [f"Created {name} ({count(added, 'line')})."]
    else:
        change = FileChange(name, sha256(before), sha256(after))
        summary = f"Edit {name} (+{added} -{removed})"
        report = [f"Edited {name} (+{added} -{removed})."]

    if remark:
        report.append(remark)
    unread = _unread_lines_lost(name, old_text, new_text, context) if unquoted and old_text else []
    if unread:
        report.append(unread_note(unread))
    if warning := placeholder_warning(path, context.secrets.mask(old_text), context.secrets.mask(new_text)):
        report.append(f"Warning: {warning}")
    if syntax := syntax_remark(path, None if before is None else old_text, new_text):
        report.append(syntax)

    async def run() -> ToolResult:
        await _write(path, after, change)
        return ToolResult(well_formed("\n".join(report)), diff=diff, seen=(name, change.after), changed=name)

    intent = Intent("edit", summary, preview=diff, path=path, change=change, caution=unread_caution(unread))
    return Action(intent, run)


def read_only_action(path: Path, summary: str, result: ToolResult) -> Action:
    """Return an action that changes nothing. Its result tells of a file's contents, so it passes the gate as a read."""

    async def run() -> ToolResult:
        return result

    return Action(Intent("read", summary, path=path, repeatable=True), run)
