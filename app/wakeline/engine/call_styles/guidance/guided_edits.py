"""How a small model without native tool calls changes a file.

It cannot copy text to replace, or escape a file inside JSON, so it takes two replies: it names the file, and then
writes all of it in a code block.
"""

import json
import re
from contextlib import suppress
from difflib import SequenceMatcher

from wakeline.core import events as e
from wakeline.core.errors import ToolError
from wakeline.core.state import State
from wakeline.core.text import fenced, one_line
from wakeline.engine.agents import FENCED_BLOCK, Interpretation
from wakeline.engine.call_styles.guidance import short_files
from wakeline.engine.call_styles.guidance.request_intent import Intent, read_intent
from wakeline.engine.call_styles.guidance.rewrite_repairs import definition_named_in, merge_fragment, restore_spacing
from wakeline.engine.call_styles.guidance.turn_history import announced_file, events_of_turn, seen_files
from wakeline.engine.runtime import Runtime
from wakeline.providers.protocol import RawCall
from wakeline.tools.builtin.edit_file import EDIT_FILE
from wakeline.tools.builtin.write_file import WRITE_FILE

FILE_TOOLS = (WRITE_FILE.name, EDIT_FILE.name)
_MOST_REQUEST_CHARACTERS = 600
_LINE_NUMBER = re.compile(r"(?m)^\d+\t")


def can_rewrite_files(runtime: Runtime) -> bool:
    return WRITE_FILE.name in runtime.tools and not runtime.journal.state.settings.executor


def fits_code_block(runtime: Runtime, name: str) -> bool:
    """Tell whether a file is new, or short enough to write out whole and free of what would end a code block."""
    with suppress(OSError, ToolError, UnicodeDecodeError):
        path = runtime.workspace.resolve(name)
        if not path.exists():
            return True
        return path.stat().st_size <= short_files.LARGEST_BYTES and "```" not in path.read_text("utf-8")
    return False


def file_named_by(runtime: Runtime, calls: list[RawCall]) -> str:
    """Return the file of a lone call that asks to change a file and gives no other argument, or else nothing."""
    if len(calls) != 1 or calls[0].name not in FILE_TOOLS or not can_rewrite_files(runtime):
        return ""
    with suppress(ValueError, RecursionError, ToolError):
        decoded = json.loads(calls[0].arguments)
        if not isinstance(decoded, dict):
            return ""
        arguments = WRITE_FILE.normalise(decoded)
        name = arguments.get("file_path")
        if len(arguments) == 1 and isinstance(name, str) and fits_code_block(runtime, name):
            return runtime.workspace.name(runtime.workspace.resolve(name))
    return ""


def must_read_first(runtime: Runtime, name: str) -> bool:
    """Tell whether the model has not seen a file, and can see it only by a call of its own."""
    if not runtime.workspace.locate(name).exists() or name in seen_files(runtime.state):
        return False
    return not short_files.view_for_own_use(runtime, name)


async def ask_for_announced_file(runtime: Runtime) -> None:
    """Show the model the file that it has just named, and ask it to write the new one."""
    state = runtime.state
    name = announced_file(state)
    if not name or not state.turn or not state.turn.reply or _has_asked_since(state, state.turn.reply.seq):
        return
    tries = sum(isinstance(event, e.ModelReplied) and event.announces == name for event in events_of_turn(state))
    is_retry = tries > 1
    intent = read_intent(state.turn.request)
    view = await short_files.view_for_model(runtime, name)

    definition = None
    if intent.is_about_a_bug and _accepts_fragment(intent, name):
        definition = definition_named_in(intent.text, short_files.contents_of(view))
    if view and not definition and not is_retry:
        runtime.append(view)

    subject = f"`{definition.name}`" if definition else name
    if not runtime.workspace.locate(name).exists():
        instruction = f"Write {name}"
    elif is_retry or intent.is_about_a_bug:  # Asked only to write, it would copy the fault.
        instruction = f"Explain briefly what must change in {subject}. Then give the corrected {subject}"
    else:
        instruction = f"Write the whole new {name}, with that change,"
    note = f"My request was: {one_line(intent.text, _MOST_REQUEST_CHARACTERS)}\n{instruction} in one code block."
    if definition:
        note = f"{fenced(definition.source, 'python')}\n{note}"
    runtime.append(e.NoteAdded("rewrite", note))


def _has_asked_since(state: State, seq: int) -> bool:
    later_events = (record.event for record in state.history if record.seq > seq)
    return any(isinstance(event, e.NoteAdded) and event.kind == "rewrite" for event in later_events)


def _accepts_fragment(intent: Intent, name: str) -> bool:
    """Tell whether the model may write only the definitions that change, with the others kept as they are."""
    return intent.only_fixes_or_adds and name.endswith(".py")


def parse_announced_file(runtime: Runtime, text: str) -> Interpretation | None:
    """Turn a reply that holds the announced file into the call that writes it."""
    state = runtime.state
    name = announced_file(state)
    if not name or not state.turn:
        return None
    # A block that is left open is not taken, since it may have been cut off.
    blocks = [block["body"] for block in FENCED_BLOCK.finditer(text) if block["body"].strip()]
    if not blocks:
        return None
    old = short_files.contents_of(short_files.view_for_own_use(runtime, name))
    intent = read_intent(state.turn.request)
    content = _choose_block(blocks, old)
    if all(_LINE_NUMBER.match(line) for line in content.splitlines()):  # The model copied read_file's numbering.
        content = _LINE_NUMBER.sub("", content)
    if not intent.is_about_layout:
        content = restore_spacing(content, old)
    if _accepts_fragment(intent, name):
        content = merge_fragment(content, old)
    return Interpretation(text, [(WRITE_FILE.name, {"file_path": name, "content": content})])


def _choose_block(blocks: list[str], old: str) -> str:
    """Choose the code block that is most like the old file, passing over those that only quote it."""
    old_words = old.split()
    old_on_one_line = " ".join(old_words)
    changed = [block for block in blocks if " ".join(block.split()) not in old_on_one_line]
    return max(changed or blocks, key=lambda block: SequenceMatcher(None, old_words, block.split()).ratio())
