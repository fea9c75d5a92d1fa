"""From what the provider finished to the event that records it."""

import json
from dataclasses import replace
from typing import NoReturn

from wakeline.core.events import ENDLESS, ModelReplied
from wakeline.core.text import one_line
from wakeline.core.values import Json, ToolCall
from wakeline.engine.agents import Reading
from wakeline.engine.call_styles.choice import current_style
from wakeline.engine.call_styles.guidance import guided_edits
from wakeline.engine.call_styles.wording import Wording
from wakeline.engine.runtime import Runtime
from wakeline.providers.protocol import Completion, RawCall
from wakeline.tools.builtin.update_plan import UPDATE_PLAN

WAS_ENDLESS = "The reply was stopped, as the model kept repeating itself. Resume to ask again, or try another model."
AFTER_ENDLESS = (
    "Your last reply was stopped because it repeated itself without end, and none of its calls ran. Take another "
    "approach. If much repetitive text is really needed, have a command or a script generate it."
)
_DEEPEST = 50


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
    style = current_style(runtime)
    parsed = style.parse_reply(runtime, completion)
    cut_off = completion.finish_reason == "length"
    calls = [_call(call_id(runtime, index), raw, cut_off=cut_off) for index, raw in enumerate(parsed.calls)]
    # An answer that was given as a call is not read again, or code that it quotes would run.
    if calls or parsed.text != completion.text:
        reading = Reading(parsed.text)
    else:
        reading = _read(runtime, style.wording, parsed.text, concluding=concluding)
    for index, (name, arguments) in enumerate(reading.calls):
        call = _call(call_id(runtime, index), RawCall(None, name, json.dumps(arguments)), cut_off=False)
        calls.append(replace(call, written=True))
    return ModelReplied(
        model,
        reading.text,
        calls=tuple(calls),
        reasoning=completion.reasoning,
        reasoning_returns=completion.reasoning_returns,
        signed=completion.signed,
        finish_reason=completion.finish_reason,
        usage=completion.usage,
        duration_s=round(duration_s, 3),
        final=reading.final,
        announces=parsed.announces,
    )


def _read(runtime: Runtime, wording: Wording, text: str, *, concluding: bool) -> Reading:
    """Find what a reply with no call in it stands for: a file, a plan, or whatever the agent reads in it."""
    # The ledger says whether a file is awaited. The user may have changed the model, and so the style, since.
    if written := guided_edits.read_the_file(runtime, text):
        return written
    wants_plan = runtime.state.planning and not (runtime.thread or concluding)
    if wants_plan and (steps := wording.find_plan(text)):
        return Reading(text, [(UPDATE_PLAN.name, {"todos": steps})])
    reading = runtime.agent.read(text)
    wanted = reading.final or not concluding
    return replace(reading, calls=[call for call in reading.calls if wanted and call[0] in runtime.tools])


def _call(own_id: str, raw: RawCall, *, cut_off: bool) -> ToolCall:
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
