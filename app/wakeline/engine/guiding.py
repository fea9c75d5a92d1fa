"""Keeping a small model without native tool calls on the road.

Its calls are held to a grammar. It cannot copy text to replace, or escape a file inside JSON, so it changes a file in
two replies: it names the file, and then writes all of it in a code block.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher

from wakeline.core import events as e
from wakeline.core.errors import ToolError
from wakeline.core.state import State
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.engine.agents import FENCED, Reading
from wakeline.engine.glancing import LARGEST_BYTES, glance
from wakeline.engine.prompt import is_guided
from wakeline.engine.runtime import Runtime
from wakeline.engine.text_calls import ANSWER_TOOL
from wakeline.providers.protocol import RawCall
from wakeline.tools.registry import TOOLS

_TAKE_A_GRAMMAR = ("ollama", "local")
_TEXT: Json = {"type": "string"}
_RELATIVE: Json = {"type": "string", "pattern": r'^[^/~"\\\n][^"\\\n]*$'}
_MOST_TRIES = 2  # at one file, in a turn
# These narrow the choice for a request in English, and leave any other alone.
_CHANGE = re.compile(
    r"\b(add|bump|change|create|delete|fix|implement|make|refactor|remove|rename|repair|replace|set|update|write)\b",
    re.IGNORECASE,
)
_CREATE = re.compile(r"\b(create|write|new)\b", re.IGNORECASE)
_LAYOUT = re.compile(r"space|spacing|indent|\btabs?\b|align|reformat|pep ?8", re.IGNORECASE)
_QUESTION = re.compile(r"\s*(what|which|where|who|when|why|how|is|are|does|do)\b.*\?\s*", re.IGNORECASE | re.DOTALL)
_RUN = re.compile(r"\s*(please\s+)?(run|execute)\b", re.IGNORECASE)
_ONLINE = re.compile(r"https?://|\b(web|online|internet|google|latest|news|look up)\b", re.IGNORECASE)
_FILE_NAME = re.compile(r"(?<![\w./~-])[\w-][\w./-]*\.[a-z]{1,5}\b(?!\()")


def applies(runtime: Runtime) -> bool:
    prepared = runtime.state.prepared
    return bool(prepared and prepared.tools and is_guided(runtime.agent, prepared.profile))


def _this_turn(state: State) -> list[e.Event]:
    return [each.event for each in state.history if state.turn and each.seq > state.turn.began]


def _seen(state: State) -> Iterator[str]:
    for record in state.history:
        event = record.event.file if isinstance(record.event, e.FileShown) else record.event
        if seen := getattr(event, "seen", None):
            yield seen[0]


def announced(state: State) -> str:
    """The file that the next reply is to hold."""
    last = (x for x in reversed(_this_turn(state)) if isinstance(x, e.ModelReplied | e.MessageDelivered))
    return getattr(next(last, None), "announces", "")


def _call(name: str, properties: Json, required: list[str] | None = None) -> Json:
    def closed(fields: Json, needed: list[str]) -> Json:
        return {"type": "object", "properties": fields, "required": needed, "additionalProperties": False}

    arguments = closed(properties, list(properties) if required is None else required)
    return closed({"name": {"const": name}, "arguments": arguments}, ["name", "arguments"])


def _is_short(runtime: Runtime, name: str) -> bool:
    """Enough to be written out again whole, and with nothing in it that a code block would change."""
    with suppress(OSError, ToolError, UnicodeDecodeError):
        path = runtime.workspace.resolve(name)
        return not path.exists() or (path.stat().st_size <= LARGEST_BYTES and "```" not in path.read_text("utf-8"))
    return False


def _may_rewrite(runtime: Runtime) -> bool:
    return "write_file" in runtime.tools and not runtime.journal.state.settings.executor


def _open_to_change(state: State) -> list[str]:
    """Those that it has seen, without any that it has just changed and has no new reason to change."""
    tries, settled = [], set()
    for event in _this_turn(state):
        if isinstance(event, e.ModelReplied):
            tries.append(event.announces)
        elif isinstance(event, e.CallFinished) and event.changed and "\nWarning: " not in event.output:
            settled.add(event.changed)
        elif isinstance(event, e.ReviewFinished | e.MessageDelivered):
            tries, settled = [], set()
        elif isinstance(event, e.CallFinished) and event.exit_code:
            settled.clear()
    return [name for name in dict.fromkeys(_seen(state)) if name not in settled and tries.count(name) < _MOST_TRIES]


def _file_calls(runtime: Runtime, request: str, names: list[str]) -> Iterator[Json]:
    if not _may_rewrite(runtime):
        yield from (_whole_call(name) for name in ("write_file", "edit_file") if name in names)
        return
    changeable = _open_to_change(runtime.state)
    if short := [name for name in changeable if _is_short(runtime, name)]:
        yield _call("edit_file", {"file_path": {"enum": short}})
    if "edit_file" in names and (long := [name for name in changeable if name not in short]):
        yield _call("edit_file", {"file_path": {"enum": long}, "pattern": _TEXT, "replacement": _TEXT})
    named = list(dict.fromkeys(_FILE_NAME.findall(request)))
    known = {each.rpartition("/")[2] for each in _seen(runtime.state)}
    if new := [name for name in named if name.rpartition("/")[2] not in known]:
        yield _call("write_file", {"file_path": {"enum": new}})
    elif not known or _CREATE.search(request):
        yield _call("write_file", {"file_path": _RELATIVE})


def _whole_call(name: str) -> Json:
    if name not in TOOLS:  # A server's schema may hold what no grammar can.
        return _call(name, {}) | {"properties": {"name": {"const": name}, "arguments": {"type": "object"}}}
    parameters = TOOLS[name].parameters(brief=True)
    return _call(name, parameters["properties"], parameters["required"])


def grammar(runtime: Runtime) -> Json:
    """As arguments for litellm. It allows only calls that could help now."""
    state = runtime.state
    if not (applies(runtime) and state.turn and state.prepared) or state.settings.provider not in _TAKE_A_GRAMMAR:
        return {}
    if announced(state) or (state.planning and not runtime.thread):
        return {}
    request, names = state.turn.request, [] if state.turn.concluding else list(state.prepared.tools)
    acted = any(isinstance(each, e.CallFinished) for each in _this_turn(state))
    asks, changes = bool(_QUESTION.fullmatch(request)), bool(_CHANGE.search(request))
    runs = bool(_RUN.match(request)) and "execute_command" in names
    if runs and not acted:
        names = ["execute_command"]
    unwanted = {"write_file", "edit_file", *("web_search", "fetch_url") * (not _ONLINE.search(request))}
    calls = [_whole_call(name) for name in names if name not in unwanted]
    if {"write_file", "edit_file"} & set(names) and not asks and (changes or not runs):
        calls += _file_calls(runtime, request, names)
    # Left to itself, it says that it has done what it was asked without doing it.
    if acted or asks or not (calls and (changes or runs)):
        calls.append(_call(ANSWER_TOOL, {"answer": _TEXT}))
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "call", "schema": {"anyOf": calls}}}}


def file_named_by(runtime: Runtime, calls: list[RawCall]) -> str:
    """For a call to change a file that gives nothing but the file."""
    if len(calls) == 1 and calls[0].name in ("write_file", "edit_file") and _may_rewrite(runtime):
        with suppress(ValueError, RecursionError, AttributeError, ToolError):
            [(key, name)] = TOOLS["write_file"].normalise(json.loads(calls[0].arguments)).items()
            if key == "file_path" and isinstance(name, str) and _is_short(runtime, name):
                return runtime.workspace.name(runtime.workspace.resolve(name))
    return ""


def must_read_first(runtime: Runtime, name: str) -> bool:
    return runtime.workspace.locate(name).exists() and name not in _seen(runtime.state) and not glance(runtime, name)


def ask_for_the_file(runtime: Runtime) -> None:
    state = runtime.state
    if not (name := announced(state)) or not state.turn or not state.turn.reply:
        return
    if any(getattr(each.event, "kind", "") == "rewrite" for each in state.history if each.seq > state.turn.reply.seq):
        return
    if shown := glance(runtime, name):
        runtime.append(shown)
    which = f"the whole new {name}, with that change," if runtime.workspace.locate(name).exists() else name
    text = f"My request was: {one_line(state.turn.request, 600)}\nWrite {which} in one code block."
    runtime.append(e.NoteAdded("rewrite", text))


def _respaced(new: str, old: str) -> str:
    """A line that was copied with a slip in its spaces is put back as it was."""

    def key(line: str) -> tuple[int, tuple[str, ...]]:
        return (len(line) - len(line.lstrip())) // 2, tuple(line.split())

    exact = set(lines := old.split("\n"))
    known = {key(line): line for line in lines if line.strip()}
    return "\n".join(line if line in exact else known.get(key(line), line) for line in new.split("\n"))


def read_the_file(runtime: Runtime, text: str) -> Reading | None:
    """Of several code blocks, the one most like the file. One that is not closed may have been cut off."""
    name = announced(runtime.state)
    if not name or not (blocks := [each[4] for each in FENCED.finditer(text) if each[4].strip()]):
        return None
    old = shown.text if (shown := glance(runtime, name)) else ""
    content = max(blocks, key=lambda block: SequenceMatcher(None, old.split(), block.split()).ratio())
    if all(re.match(r"\d+\t", line) for line in content.splitlines()):  # as read_file showed it
        content = re.sub(r"(?m)^\d+\t", "", content)
    if not (runtime.state.turn and _LAYOUT.search(runtime.state.turn.request)):
        content = _respaced(content, old)
    return Reading(text, [("write_file", {"file_path": name, "content": content})])
