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
from wakeline.engine.agents import FENCED, Reading
from wakeline.engine.call_styles.guidance.relevant_files import LARGEST_BYTES, cleared, glance
from wakeline.engine.call_styles.guidance.request_kind import Wish
from wakeline.engine.call_styles.guidance.rewrite_repairs import completed, definition_named_in, respaced
from wakeline.engine.runtime import Runtime
from wakeline.providers.protocol import RawCall
from wakeline.tools.builtin.edit_file import EDIT_FILE
from wakeline.tools.builtin.write_file import WRITE_FILE


def this_turn(state: State) -> list[e.Event]:
    return [each.event for each in state.history if state.turn and each.seq > state.turn.began]


def seen_files(state: State) -> list[str]:
    events = (each.event for each in state.history if getattr(each.event, "call_id", "") not in state.dropped)
    carriers = (each.file if isinstance(each, e.FileShown) else each for each in events)
    return list(dict.fromkeys(seen[0] for each in carriers if (seen := getattr(each, "seen", None))))


def announced(state: State) -> str:
    """The file that the next reply is to hold."""
    last = (x for x in reversed(this_turn(state)) if isinstance(x, e.ModelReplied | e.MessageDelivered))
    return getattr(next(last, None), "announces", "")


def is_short(runtime: Runtime, name: str) -> bool:
    """Enough to be written out again whole, and with nothing in it that a code block would change."""
    with suppress(OSError, ToolError, UnicodeDecodeError):
        path = runtime.workspace.resolve(name)
        return not path.exists() or (path.stat().st_size <= LARGEST_BYTES and "```" not in path.read_text("utf-8"))
    return False


def may_rewrite(runtime: Runtime) -> bool:
    return WRITE_FILE.name in runtime.tools and not runtime.journal.state.settings.executor


def file_named_by(runtime: Runtime, calls: list[RawCall]) -> str:
    """For a call to change a file that gives nothing but the file."""
    if len(calls) == 1 and calls[0].name in (WRITE_FILE.name, EDIT_FILE.name) and may_rewrite(runtime):
        with suppress(ValueError, RecursionError, AttributeError, ToolError):
            [(key, name)] = WRITE_FILE.normalise(json.loads(calls[0].arguments)).items()
            if key == "file_path" and isinstance(name, str) and is_short(runtime, name):
                return runtime.workspace.name(runtime.workspace.resolve(name))
    return ""


def must_read_first(runtime: Runtime, name: str) -> bool:
    return (
        runtime.workspace.locate(name).exists() and name not in seen_files(runtime.state) and not glance(runtime, name)
    )


async def ask_for_announced_file(runtime: Runtime) -> None:
    state = runtime.state
    if not (name := announced(state)) or not state.turn or not state.turn.reply:
        return
    if any(getattr(each.event, "kind", "") == "rewrite" for each in state.history if each.seq > state.turn.reply.seq):
        return
    tried = sum(getattr(each, "announces", "") == name for each in this_turn(state)) > 1
    wish, shown, what, quoted = Wish(state.turn.request), await cleared(runtime, name), name, ""
    if (
        _takes_fragments(wish, name)
        and (part := definition_named_in(wish.text, _text_of(shown)))
        and wish.is_about_a_bug
    ):
        what, quoted = f"`{part[0]}`", f"{fenced(part[1], 'python')}\n"
    elif shown and not tried:
        runtime.append(shown)
    if not runtime.workspace.locate(name).exists():
        order = f"Write {name}"
    elif tried or wish.is_about_a_bug:  # Asked only to write, it would copy the fault.
        order = f"Explain briefly what must change in {what}. Then give the corrected {what}"
    else:
        order = f"Write the whole new {name}, with that change,"
    runtime.append(
        e.NoteAdded("rewrite", f"{quoted}My request was: {one_line(wish.text, 600)}\n{order} in one code block.")
    )


def _text_of(shown: e.FileShown | None) -> str:
    """Without its name and fences."""
    return "".join(f"{line}\n" for line in shown.text.split("\n")[2:-1]) if shown else ""


def _takes_fragments(wish: Wish, name: str) -> bool:
    return wish.only_mends_or_adds and name.endswith(".py")


def read_the_file(runtime: Runtime, text: str) -> Reading | None:
    """Of several code blocks, the most like the file that is no mere quotation. An open one may have been cut off."""
    name = announced(runtime.state)
    if not name or not (blocks := [each[4] for each in FENCED.finditer(text) if each[4].strip()]):
        return None
    old = _text_of(glance(runtime, name))
    wish = Wish(runtime.state.turn.request if runtime.state.turn else "")
    changed = [block for block in blocks if " ".join(block.split()) not in " ".join(old.split())]
    content = max(changed or blocks, key=lambda block: SequenceMatcher(None, old.split(), block.split()).ratio())
    if all(re.match(r"\d+\t", line) for line in content.splitlines()):  # as read_file showed it
        content = re.sub(r"(?m)^\d+\t", "", content)
    if not wish.is_about_layout:
        content = respaced(content, old)
    if _takes_fragments(wish, name):
        content = completed(content, old)
    return Reading(text, [(WRITE_FILE.name, {"file_path": name, "content": content})])
