"""How a small model changes a file.

It cannot copy text to replace, or escape a file inside JSON, so it takes two replies: it names the file, and then
writes it in a code block.
"""

import asyncio
import json
import posixpath
import re
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path
from textwrap import dedent

from wakeline.core import events as e
from wakeline.core.errors import ToolError
from wakeline.core.state import State
from wakeline.engine.agents import FENCED_BLOCK, Interpretation
from wakeline.engine.call_styles.guidance import file_views
from wakeline.engine.call_styles.guidance.edit_progress import measure_progress
from wakeline.engine.call_styles.guidance.fragments import merge_fragment
from wakeline.engine.call_styles.guidance.relevant_files import restated_request
from wakeline.engine.call_styles.guidance.turn_history import (
    announced_file,
    events_of_request,
    last_shown,
    request_text,
)
from wakeline.engine.runtime import Runtime
from wakeline.providers.protocol import RawCall
from wakeline.tools.builtin.edit_file import EDIT_FILE
from wakeline.tools.builtin.write_file import WRITE_FILE
from wakeline.tools.diagnostics.builtin import checks
from wakeline.tools.diagnostics.diagnostic import Edit

FILE_TOOLS = (WRITE_FILE.name, EDIT_FILE.name)
_MOST_ERRORS_TOLD = 3
_LINE_NUMBER = re.compile(r"(?m)^\d+\t")
_OUTERMOST_BLOCK = re.compile(r"^```[^\n]*\n(?P<body>.*\n)```+[ \t]*$", re.DOTALL | re.MULTILINE)


def can_rewrite_files(runtime: Runtime) -> bool:
    return WRITE_FILE.name in runtime.tools and not runtime.journal.state.settings.executor


def file_named_by(runtime: Runtime, calls: list[RawCall]) -> str:
    """Return the file of a lone call that asks to change a file and gives no other argument, or else nothing."""
    if len(calls) != 1 or calls[0].name not in FILE_TOOLS or not can_rewrite_files(runtime):
        return ""
    with suppress(ValueError, RecursionError, ToolError):
        decoded = json.loads(calls[0].arguments)
        arguments = WRITE_FILE.normalise(decoded) if isinstance(decoded, dict) else {}
        name = arguments.get("file_path")
        if len(arguments) == 1 and name and isinstance(name, str):
            return posixpath.normpath(name)
    return ""


async def ask_for_announced_file(runtime: Runtime) -> None:
    """Show the model the file that it has just named, and ask it to write the new one."""
    state = runtime.state
    name = announced_file(state)
    if not name or _pending_question(state):
        return
    if not await asyncio.to_thread(_exists, runtime, name):
        runtime.append(e.NoteAdded("rewrite", f"{restated_request(state)}\nWrite {name} in one code block."))
        return
    progress = measure_progress(state)
    view = await file_views.allowed_view(runtime, name, " ".join(progress.old_names) or request_text(state))
    if not view:
        advice = f"{name} cannot be shown here. Call read_file for it, and then edit_file."
        runtime.append(e.NoteAdded("not_shown", advice, basis=name))
        return
    if view != last_shown(state):
        runtime.append(view)
    errors = await asyncio.to_thread(_errors_in, runtime, view)
    instruction = _instruction(view, was_copied=progress.tries[name] > 1 and name not in progress.changed)
    note = "\n".join([*errors, restated_request(state), instruction])
    runtime.append(e.NoteAdded("rewrite", note, basis=name))


def _instruction(view: e.FileShown, *, was_copied: bool) -> str:
    """Ask for an explanation before the code. Asked only for the code, the model copies the old, fault and all."""
    name = view.file.name
    if was_copied:
        return (
            f"That code was the same as before. Quote the line of {name} that is wrong, and say what it should be. "
            "Then give the corrected code in one code block."
        )
    if file_views.is_excerpt(view):
        return "Explain briefly what must change in that part. Then give the corrected code in one code block."
    return f"Explain briefly what must change in {name}. Then give the corrected {name} in one code block."


def _errors_in(runtime: Runtime, view: e.FileShown) -> list[str]:
    """Describe what the built-in checks find wrong with a file as it stands. The model would not see it by itself."""
    if file_views.is_excerpt(view) or runtime.setup.config.diagnostics == "off":
        return []
    errors = checks.new_errors(Edit(Path(view.file.name), before=None, after=file_views.contents_of(view)))
    return [f"Error in line {error.line}: {error.message}" for error in errors[:_MOST_ERRORS_TOLD]]


def _exists(runtime: Runtime, name: str) -> bool:
    with suppress(OSError, ToolError, ValueError):
        return runtime.workspace.locate(name).exists()
    return False


def _pending_question(state: State) -> e.NoteAdded | None:
    """Return the note that has asked for the announced file, if any. It has a basis if the file was shown."""
    for event in reversed(events_of_request(state)):
        if isinstance(event, e.ModelReplied):
            break
        if isinstance(event, e.NoteAdded) and event.kind == "rewrite":
            return event
    return None


def parse_announced_file(runtime: Runtime, text: str) -> Interpretation | None:
    """Turn a reply that holds the announced file into the call that writes it."""
    state = runtime.state
    name = announced_file(state)
    question = _pending_question(state)
    if not (name and question):
        return None
    view = last_shown(state) if question.basis else None
    old = file_views.contents_of(view) if view else ""
    content = _choose_block(text, name, old)
    if not content:
        return None
    if all(_LINE_NUMBER.match(line) for line in content.splitlines()):  # The model copied read_file's numbering.
        content = _LINE_NUMBER.sub("", content)
    if old:
        content = merge_fragment(content, old, request_text(state))
    if list(filter(None, content.split("\n"))) == list(filter(None, old.split("\n"))):
        content = old  # It is a copy, with slips in its blank lines.
    if view and file_views.is_excerpt(view):
        arguments = {"file_path": name, "pattern": old.rstrip("\n"), "replacement": content.rstrip("\n")}
        place = {"start_line": view.file.first_line, "max_replacements": 1}
        return Interpretation(text, [(EDIT_FILE.name, arguments | place)])
    return Interpretation(text, [(WRITE_FILE.name, {"file_path": name, "content": content})])


def _choose_block(text: str, name: str, old: str) -> str:
    """Choose the code block that is most like the old file, passing over any that quote it or do not parse.

    A block that is left open is not taken, since it may have been cut off.
    """
    pattern = _OUTERMOST_BLOCK if "```" in old else FENCED_BLOCK
    blocks = [block["body"] for block in pattern.finditer(text) if block["body"].strip()]
    old_words = old.split()
    old_on_one_line = " ".join(old_words)
    changed = [block for block in blocks if " ".join(block.split()) not in old_on_one_line]
    sound = [block for block in changed if checks.parses(Path(name), dedent(block))]
    return max(
        sound or changed or blocks,
        key=lambda block: SequenceMatcher(None, old_words, block.split()).ratio(),
        default="",
    )
