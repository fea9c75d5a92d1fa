"""The grammar that holds a small model to the calls that suit what it has said is needed, and what it has done."""

import re

from wakeline.config.models.providers import Grammar, provider_named
from wakeline.core.events import CallFinished
from wakeline.core.state import State
from wakeline.core.values import Json
from wakeline.engine.call_styles.guidance import call_schemas
from wakeline.engine.call_styles.guidance.call_schemas import ANY_TEXT, RELATIVE_PATH, call_with, ordinary_call
from wakeline.engine.call_styles.guidance.edit_progress import Progress, measure_progress, shortfall
from wakeline.engine.call_styles.guidance.guided_edits import FILE_TOOLS, can_rewrite_files
from wakeline.engine.call_styles.guidance.needs import NEED_SCHEMA, awaits_need
from wakeline.engine.call_styles.guidance.renamed_uses import file_with_old_name
from wakeline.engine.call_styles.guidance.turn_history import (
    announced_file,
    request_text,
    results_of_request,
    seen_files,
    stated_need,
)
from wakeline.engine.call_styles.guidance.word_matches import names_file, unknown_paths
from wakeline.engine.runtime import Runtime
from wakeline.tools.builtin.edit_file import EDIT_FILE
from wakeline.tools.builtin.execute_command import EXECUTE_COMMAND
from wakeline.tools.builtin.write_file import WRITE_FILE

_PAGING_ARGUMENTS = ("start_line", "offset")
_TEST_FILE = re.compile(r"(^|/)(tests?/|test_|test\.)|[_.](test|spec)\.\w+$")
_CALLS_BEFORE_GIVING_UP = 5  # After this many calls the model may answer, though the work is not done.


def grammar_options(runtime: Runtime) -> Json:
    """Return the next request's grammar as arguments for litellm, or none if the reply is to be free text."""
    state = runtime.state
    grammar = provider_named(state.settings_in_use.provider).grammar
    if not (state.turn and state.prepared and grammar):
        return {}
    awaits_plan = state.planning and not runtime.thread
    if announced_file(state) or awaits_plan:
        return {}
    if awaits_need(runtime):
        return call_schemas.response_format(NEED_SCHEMA)
    tools = [] if state.turn.concluding else list(state.prepared.tools)
    return call_schemas.response_format({"anyOf": _allowed_calls(runtime, tools, grammar=grammar)})


def _allowed_calls(runtime: Runtime, tools: list[str], *, grammar: Grammar) -> list[Json]:
    state = runtime.state
    need = stated_need(state)
    results = results_of_request(state)
    progress = measure_progress(state)
    renamed_in = file_with_old_name(state)
    if renamed_in and renamed_in not in progress.changed and can_rewrite_files(runtime):
        return [call_with(EDIT_FILE.name, {"file_path": {"enum": [renamed_in]}})]
    if progress.is_check_due and EXECUTE_COMMAND.name in tools and not (progress.broken or progress.was_refused):
        return [call_with(EXECUTE_COMMAND.name, {"command": {"enum": [progress.failing_check]}})]

    withheld = {*FILE_TOOLS, *_repeated_tool(results)}
    unadvised = _unadvised_arguments(results)
    calls = [ordinary_call(tool, without=unadvised) for tool in tools if tool not in withheld]
    edits = [] if need == "information" else _edit_calls(runtime, progress, tools)
    must_edit = edits and shortfall(state) and len(results) < _CALLS_BEFORE_GIVING_UP
    must_run = need == "execution" and not results and EXECUTE_COMMAND.name in tools
    if must_edit or must_run:
        return calls + edits
    return [*calls, *edits, call_schemas.answer_call(grammar, may_echo_a_call=bool(results))]


def _repeated_tool(results: list[CallFinished]) -> list[str]:
    """Return a tool that has just given the same result twice, as the model would call it for ever."""
    if len(results) < 2:
        return []
    previous, last = results[-2:]
    return [last.tool] if (last.tool, last.output) == (previous.tool, previous.output) else []


def _unadvised_arguments(results: list[CallFinished]) -> set[str]:
    """Return the paging arguments that no result has advised. Given one, the model starts anywhere but at the top."""
    return {name for name in _PAGING_ARGUMENTS if not any(f"{name}=" in result.output for result in results)}


def _edit_calls(runtime: Runtime, progress: Progress, tools: list[str]) -> list[Json]:
    file_tools = [tool for tool in FILE_TOOLS if tool in tools]
    if not file_tools or not can_rewrite_files(runtime):
        return [ordinary_call(tool) for tool in file_tools]
    calls = []
    new_paths = unknown_paths(request_text(runtime.state), seen_files(runtime.state))
    if paths := [*_changeable_files(runtime.state, progress), *new_paths]:
        calls.append(call_with(EDIT_FILE.name, {"file_path": {"enum": paths}}))
    if progress.not_shown and EDIT_FILE.name in tools:
        arguments = {"file_path": {"enum": sorted(progress.not_shown)}, "pattern": ANY_TEXT, "replacement": ANY_TEXT}
        calls.append(call_with(EDIT_FILE.name, arguments))
    if new_paths and progress.changed:
        calls.append(call_with(WRITE_FILE.name, {"file_path": {"enum": new_paths}}))
    if not progress.changed:
        calls.append(call_with(WRITE_FILE.name, {"file_path": RELATIVE_PATH}))
    return calls


def _changeable_files(state: State, progress: Progress) -> list[str]:
    """List the files that the model has seen and may change now. After one change, the next needs a reason."""
    seen = seen_files(state)
    # Told that a test fails, the model would change the test.
    code = [path for path in seen if not _TEST_FILE.search(path) or path in progress.read]
    paths = code if code and stated_need(state) != "new test" else seen
    if not progress.changed or (progress.failing_check and not progress.broken):
        return paths
    request = request_text(state)
    unchanged = [path for path in paths if path not in progress.changed]
    with_reason = [path for path in unchanged if path in progress.read or names_file(request, path)]
    return list(dict.fromkeys(filter(None, [file_with_old_name(state), *sorted(progress.broken), *with_reason])))
