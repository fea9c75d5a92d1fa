"""From what the provider finished to the event that records it."""

import json
import re
from dataclasses import replace
from typing import NoReturn

from wakeline.core.events import ENDLESS, ModelReplied
from wakeline.core.text import one_line
from wakeline.core.values import Json, ToolCall
from wakeline.engine.agents import Reading
from wakeline.engine.context.prompt import is_small
from wakeline.engine.runtime import Runtime
from wakeline.engine.small_models import guided_edits
from wakeline.engine.text_calls import read_bare_reply, read_reply
from wakeline.providers.protocol import Completion, RawCall
from wakeline.tools.builtin.read_file import READ_FILE
from wakeline.tools.builtin.update_plan import UPDATE_PLAN

WAS_ENDLESS = "The reply was stopped, as the model kept repeating itself. Resume to ask again, or try another model."
AFTER_ENDLESS = (
    "Your last reply was stopped because it repeated itself without end, and none of its calls ran. Take another "
    "approach. If much repetitive text is really needed, have a command or a script generate it."
)
_DEEPEST = 50
_BOXED_LINE = re.compile(r"^[ \t]*(?:[-*]|\d+\.) \[ \] \S.*$", re.MULTILINE)
_LISTED_LINE = re.compile(r"^(?:[-*]|\d+\.) \S.*$", re.MULTILINE)


def call_id(runtime: Runtime, index: int = 0) -> str:
    """For a call of the next event. Nine letters and digits, which is all that the strictest provider takes."""
    return f"c{runtime.journal.state.seq + 1:05x}{index:03x}"


def plain_reply_event(completion: Completion, model: str, duration_s: float) -> ModelReplied:
    """Record a reply in whose text no calls are to be looked for."""
    return ModelReplied(
        model,
        completion.text,
        reasoning=completion.reasoning,
        finish_reason=completion.finish_reason,
        usage=completion.usage,
        duration_s=round(duration_s, 3),
    )


def reply_event(
    runtime: Runtime, completion: Completion, model: str, duration_s: float, *, concluding: bool
) -> ModelReplied:
    """`concluding` is whether the request asked for the answer now, which makes any code in it a quotation."""
    if completion.finish_reason == ENDLESS:
        return plain_reply_event(completion, model, duration_s)
    text, raw_calls = completion.text, completion.calls
    guided, announces = guided_edits.applies(runtime), ""
    if not raw_calls:
        text, raw_calls = (read_bare_reply if guided else read_reply)(text, runtime.tools)
    if guided and (name := guided_edits.file_named_by(runtime, raw_calls)):
        if guided_edits.must_read_first(runtime, name):
            raw_calls = [RawCall(None, READ_FILE.name, json.dumps({"file_path": name}))]
        else:
            text, raw_calls, announces = f"I will write {name}.", [], name
    cut_off = completion.finish_reason == "length"
    calls = [_call(call_id(runtime, at), raw, cut_off) for at, raw in enumerate(raw_calls)]
    # An answer that was given as a call is not read again, or code that it quotes would run.
    reading = _read(runtime, text, concluding) if not calls and text == completion.text else Reading(text)
    for at, (name, arguments) in enumerate(reading.calls):
        calls.append(
            replace(_call(call_id(runtime, at), RawCall(None, name, json.dumps(arguments)), False), written=True)
        )
    return ModelReplied(
        model,
        reading.text,
        tuple(calls),
        completion.reasoning,
        completion.reasoning_returns,
        completion.signed,
        completion.finish_reason,
        completion.usage,
        round(duration_s, 3),
        reading.final,
        announces,
    )


def _read(runtime: Runtime, text: str, concluding: bool) -> Reading:
    state = runtime.state
    if written := guided_edits.read_the_file(runtime, text):
        return written
    # A small model is asked for a checklist, and leaves out the boxes. Another may only be quoting one.
    small = state.prepared and is_small(state.prepared.profile)
    steps = _LISTED_LINE.findall(text) if small else _BOXED_LINE.findall(text) * ("plan" in text.lower())
    if steps and state.planning and not (runtime.thread or concluding):
        return Reading(text, [(UPDATE_PLAN.name, {"todos": steps})])
    reading = runtime.agent.read(text)
    wanted = reading.final or not concluding
    return replace(reading, calls=[call for call in reading.calls if wanted and call[0] in runtime.tools])


def _call(own_id: str, raw: RawCall, cut_off: bool) -> ToolCall:
    try:
        if raw.fault:
            raise ValueError(raw.fault)
        return ToolCall(own_id, raw.name, _arguments(raw.arguments), raw.id, None, raw.signed)
    except (ValueError, RecursionError) as error:
        fault = (
            "The reply reached its length limit in the middle of this call. Do the work in smaller pieces."
            if cut_off
            else f"The arguments are not a valid JSON object ({error}): {one_line(raw.arguments, 200)}\n"
            "Make the call again with valid JSON."
        )
        return ToolCall(own_id, raw.name, {}, raw.id, fault, raw.signed)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def _depth(value: object) -> int:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + max(map(_depth, items), default=0)


def _arguments(text: str) -> Json:
    value = json.loads(text.strip() or "{}", strict=False, parse_constant=_refuse)
    if isinstance(value, str) and value.lstrip().startswith("{"):  # encoded twice
        return _arguments(value)
    if not isinstance(value, dict | None) or _depth(value) > _DEEPEST:
        raise ValueError("expected {…}")
    return value or {}
