"""The grammar that holds a small model to the calls that could help now."""

import re
from collections.abc import Container, Iterator
from pathlib import PurePath

from wakeline.core import events as e
from wakeline.core.state import State
from wakeline.core.tool_traits import ToolKind
from wakeline.core.values import Json
from wakeline.engine.call_styles.guidance.guided_edits import announced, is_short, may_rewrite, seen_files, this_turn
from wakeline.engine.call_styles.guidance.relevant_files import glance, is_named
from wakeline.engine.call_styles.guidance.request_kind import Wish
from wakeline.engine.call_styles.text_parser import ANSWER_TOOL
from wakeline.engine.runtime import Runtime
from wakeline.tools.builtin.edit_file import EDIT_FILE
from wakeline.tools.builtin.execute_command import EXECUTE_COMMAND
from wakeline.tools.builtin.write_file import WRITE_FILE
from wakeline.tools.registry import TOOLS, traits_of

_FIRST = r"^[^\n -#%-,.:-@\[-^{-~]"  # no punctuation, but what a word, number or path may begin with
# By each provider that takes a grammar. Ollama matches a string with its escapes.
_IN_WORDS = {"ollama": _FIRST + r'([^"\\\n]|\\["\\nt])*$', "local": _FIRST + r"[\s\S]*$"}
_TEXT: Json = {"type": "string"}
_RELATIVE: Json = {"type": "string", "pattern": r'^[^/~"\\\n][^"\\\n]*$'}
_MOST_TRIES = 2  # at one file, in a turn
_MOST_LOOKS = 3  # calls that change nothing, before it may give up
_TEST_FILE = re.compile(r"(^|/)(tests?/|test_)|[_.](test|spec)\.\w+$")


def _call(name: str, properties: Json, required: list[str] | None = None) -> Json:
    def closed(fields: Json, needed: list[str]) -> Json:
        return {"type": "object", "properties": fields, "required": needed, "additionalProperties": False}

    arguments = closed(properties, list(properties) if required is None else required)
    return closed({"name": {"const": name}, "arguments": arguments}, ["name", "arguments"])


def _whole_call(name: str, without: Container[str] = ()) -> Json:
    if name not in TOOLS:  # A server's schema may hold what no grammar can.
        return _call(name, {}) | {"properties": {"name": {"const": name}, "arguments": {"type": "object"}}}
    parameters = TOOLS[name].parameters(brief=True)
    return _call(
        name, {x: kind for x, kind in parameters["properties"].items() if x not in without}, parameters["required"]
    )


def _one_of(calls: list[Json]) -> Json:
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "call", "schema": {"anyOf": calls}}}}


def _results(state: State) -> list[e.CallFinished]:
    return [each for each in this_turn(state) if isinstance(each, e.CallFinished)]


def _still_to_rename(runtime: Runtime, wish: Wish) -> list[str]:
    if not wish.renamed:
        return []
    word, seen = re.compile(rf"\b{wish.renamed}\b"), seen_files(runtime.state)
    names = [name for name in seen if is_named(PurePath(name).name, wish.text)] * (not wish.everywhere) or seen
    return [name for name in names if (shown := glance(runtime, name)) and word.search(shown.text.removeprefix(name))]


def _open_to_change(runtime: Runtime, wish: Wish) -> list[str]:
    """Of those that it has seen. Once one change has worked, it needs a reason for the next."""
    tries, read = [], set()
    settled: set[str] = set()
    for event in this_turn(runtime.state):
        if isinstance(event, e.ModelReplied):
            tries.append(event.announces)
        elif isinstance(event, e.ReviewFinished | e.MessageDelivered):
            tries, settled = [], set()
        elif isinstance(event, e.CallFinished) and event.changed and "\nWarning: " not in event.output:
            settled.add(event.changed)
        elif isinstance(event, e.CallFinished) and event.exit_code:
            settled.clear()
        elif isinstance(event, e.CallFinished) and event.seen:
            read.add(event.seen[0])
    names = seen_files(runtime.state)
    if not (wish.changes_tests or wish.renamed):
        names = [name for name in names if not _TEST_FILE.search(name)] or names
    names = [name for name in names if name not in settled]
    if settled and (wish.renamed or not wish.everywhere):
        names = [name for name in names if name in read or is_named(PurePath(name).name, wish.text)]
    return [name for name in _still_to_rename(runtime, wish) or names if tries.count(name) < _MOST_TRIES]


def _file_calls(runtime: Runtime, wish: Wish, names: list[str]) -> Iterator[Json]:
    if not may_rewrite(runtime):
        yield from (_whole_call(name) for name in (WRITE_FILE.name, EDIT_FILE.name) if name in names)
        return
    changeable = _open_to_change(runtime, wish)
    if short := [name for name in changeable if is_short(runtime, name)]:
        yield _call(EDIT_FILE.name, {"file_path": {"enum": short}})
    if EDIT_FILE.name in names and (long := [name for name in changeable if name not in short]):
        yield _call(EDIT_FILE.name, {"file_path": {"enum": long}, "pattern": _TEXT, "replacement": _TEXT})
    known = {PurePath(each).name for each in seen_files(runtime.state)}
    if new := [name for name in wish.files if PurePath(name).name not in known]:
        yield _call(WRITE_FILE.name, {"file_path": {"enum": new}})
    elif not known or (wish.creates and not any(each.changed for each in _results(runtime.state))):
        yield _call(WRITE_FILE.name, {"file_path": _RELATIVE})


def _has_more_to_change(runtime: Runtime, wish: Wish) -> bool:
    """Left to itself, it says that it has done what it was asked without doing it."""
    results = _results(runtime.state)
    if any(each.outcome not in ("ok", "failed") for each in results):
        return False
    if not any(each.changed or each.exit_code == 0 for each in results):
        return len(results) < _MOST_LOOKS
    return bool(_still_to_rename(runtime, wish)) or (bool(results[-1].changed) and "\nWarning: " in results[-1].output)


def grammar(runtime: Runtime) -> Json:
    """As arguments for litellm."""
    state = runtime.state
    if not (state.turn and state.prepared) or state.settings.provider not in _IN_WORDS:
        return {}
    if announced(state) or (state.planning and not runtime.thread):
        return {}
    wish, results = Wish(state.turn.request), _results(state)
    names = [] if state.turn.concluding else list(state.prepared.tools)
    runs = (wish.runs or wish.failing_command) and EXECUTE_COMMAND.name in names
    checks = (
        [_call(EXECUTE_COMMAND.name, {"command": {"enum": [wish.failing_command]}})] if runs and not wish.runs else []
    )
    if checks and not results:
        return _one_of(checks)
    if runs and not results:
        names = [EXECUTE_COMMAND.name]
    unwanted = {WRITE_FILE.name, EDIT_FILE.name}
    if not wish.online:
        unwanted |= {name for name in names if traits_of(name).kind is ToolKind.WEB}
    edits = []
    if {WRITE_FILE.name, EDIT_FILE.name} & set(names) and not wish.asks and (wish.changes or not wish.runs):
        edits = list(_file_calls(runtime, wish, names))
    owed = bool(edits) and wish.changes and _has_more_to_change(runtime, wish)
    if checks or (owed and results and results[-1].exit_code):
        unwanted.add(EXECUTE_COMMAND.name)
    if len(results) > 1 and (results[-1].tool, results[-1].output) == (results[-2].tool, results[-2].output):
        unwanted.add(results[-1].tool)  # It would go on for ever.
    # It would begin anywhere but at the start, so these are offered only once a result has advised them.
    without = {name for name in ("start_line", "offset") if not any(f"{name}=" in each.output for each in results)}
    calls = [_whole_call(name, without) for name in names if name not in unwanted] + edits
    calls += checks if results and results[-1].changed else []
    if not owed and (results or wish.asks or not (calls and (wish.changes or runs))):
        # It would give its last call as its answer.
        form = {"minLength": 1} if wish.wants_json else {"pattern": _IN_WORDS[state.settings.provider]}
        calls.append(_call(ANSWER_TOOL, {"answer": _TEXT | form}))
    return _one_of(calls)
