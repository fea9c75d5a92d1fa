"""What write_file and edit_file share: checking a change, showing it, and making it in one step."""

import json
import os
import tomllib
import warnings
from pathlib import Path

from wakeline.core.diffs import diff_of
from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.secrets import MARKER
from wakeline.core.text import count, well_formed
from wakeline.core.values import FileChange
from wakeline.tools.files.reading import codec, read_bytes, sha256
from wakeline.tools.files.saving import ChangedMeanwhileError, save
from wakeline.tools.tool import Action, ToolContext, ToolResult

_NO_DIGITS = str.maketrans("", "", "0123456789")


def current_bytes(path: Path, context: ToolContext) -> bytes:
    """Refuses a file that is no longer as the model last saw it."""
    name, data = context.workspace.name(path), read_bytes(path, context.workspace)
    if context.seen_hash(name) not in (None, sha256(data)):
        raise ToolError(f"{name} has changed since you last read it. Read it again, then redo the change.")
    if not os.access(path, os.W_OK) or not path.stat().st_mode & 0o222:
        raise ToolError(f"{name} is read-only. Ask the user before changing that.")
    return data


def writable(new_text: str, old_text: str, encoding: str | None, context: ToolContext) -> str:
    """Text from the model as it may go into a file that now holds `old_text`."""
    new_text = context.secrets.unmask(new_text, old_text)
    if stray := next((marker for marker in MARKER.findall(new_text) if marker not in old_text), None):
        raise ToolError(f"{stray} stands for a secret that is not in this file. Leave it out, and let the user add it.")
    if well_formed(new_text) != new_text:
        raise ToolError("The new text holds half of a surrogate pair. Write the character itself.")
    if not new_text.isascii() and codec(encoding) == "utf-8" and well_formed(old_text) != old_text:
        raise ToolError(
            "This file is not UTF-8, so new text outside ASCII would not match the rest of it. "
            'Keep to ASCII, or give the file\'s encoding, such as encoding="cp1252".'
        )
    return new_text


def change_action(
    path: Path, before: bytes | None, old_text: str, new_text: str, encoding: str | None, context: ToolContext
) -> Action:
    name = context.workspace.name(path)
    try:
        after = new_text.encode(codec(encoding), "surrogateescape")
    except UnicodeEncodeError as error:
        raise ToolError(f"{encoding} has no {error.object[error.start]!r}. Use other characters.") from None
    if after == before:
        return telling(path, f"Edit {name}", ToolResult(f"{name} already has that content, so nothing was changed."))
    diff, added, removed = diff_of(name, old_text, new_text, context.secrets)
    change = FileChange(name, None if before is None else sha256(before), sha256(after))
    done = f"Created {name} ({count(added, 'line')})." if before is None else f"Edited {name} (+{added} -{removed})."

    async def run() -> ToolResult:
        # No waiting in here: an interrupt cannot fall between the write and its record.
        try:
            save(path, after, expected_hash=change.before)
        except ChangedMeanwhileError:
            advice = "Read it again, then redo the change."
            raise ToolError(f"{name} has just been changed by someone else. {advice}") from None
        fault = _syntax_fault(path, new_text)
        known = "" if before is None else _syntax_fault(path, old_text) or ""  # as in JSON that has comments
        if fault and fault.translate(_NO_DIGITS) != known.translate(_NO_DIGITS):
            return ToolResult(
                f"{done}\nWarning: {fault}. Fix that next.", diff=diff, seen=(name, change.after), changed=name
            )
        return ToolResult(done, diff=diff, seen=(name, change.after), changed=name)

    summary = f"Create {name} (+{added})" if before is None else f"Edit {name} (+{added} -{removed})"
    return Action(Intent("edit", summary, diff, path, change=change), run)


def telling(path: Path, summary: str, result: ToolResult) -> Action:
    """For a call that changes nothing but tells of a file's contents, and so passes the gate as a read."""

    async def run() -> ToolResult:
        return result

    return Action(Intent("read", summary, path=path, repeatable=True), run)


def _syntax_fault(path: Path, text: str) -> str | None:
    text = well_formed(text).removeprefix("\ufeff")
    language = {".py": "Python", ".pyi": "Python", ".json": "JSON", ".toml": "TOML"}.get(path.suffix.lower())
    try:
        if language == "Python":
            with warnings.catch_warnings(action="ignore"):
                compile(text, path.name, "exec", dont_inherit=True)
        elif language:
            (json.loads if language == "JSON" else tomllib.loads)(text)
    except SyntaxError as error:
        return f"the file is now not valid Python: {error.msg} on line {error.lineno}"
    except json.JSONDecodeError as error:
        before = text[: error.pos + 1].removesuffix("}").removesuffix("]").rstrip()
        if before.endswith(",") and text[len(before) :].lstrip().startswith(("}", "]")):  # which Python words badly
            return f"the file is now not valid JSON: remove the last comma of line {before.count(chr(10)) + 1}"
        return f"the file is now not valid JSON: {error}"
    except (ValueError, RecursionError, MemoryError) as error:
        return f"the file is now not valid {language}: {error}"
    return None
