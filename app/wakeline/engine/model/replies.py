"""From what the provider finished to the event that records it."""

import json
from dataclasses import replace
from typing import NoReturn

from wakeline.core.events import ENDLESS, ModelReplied
from wakeline.core.text import one_line
from wakeline.core.values import Json, ToolCall
from wakeline.engine.agents import Interpretation
from wakeline.engine.call_styles.choice import current_style
from wakeline.engine.call_styles.guidance import guided_edits
from wakeline.engine.call_styles.wording import Wording
from wakeline.engine.calls.shell_patches import as_meant
from wakeline.engine.runtime import Runtime
from wakeline.providers.protocol import Completion, RawCall
from wakeline.tools.builtin.update_plan import UPDATE_PLAN

ENDLESS_REPLY_MESSAGE = (
    "The reply was stopped, as the model kept repeating itself. Resume to ask again, or try another model."
)
ENDLESS_REPLY_NOTE = (
    "Your last reply was stopped because it repeated itself without end, and none of its calls ran. Take another "
    "approach. If much repetitive text is really needed, have a command or a script generate it."
)
_DEEPEST_NESTING = 50
_MOST_QUOTED_CHARACTERS = 200


def new_call_id(runtime: Runtime, index: int = 0) -> str:
    """Make the id for a call of the next event. It has nine characters, which is all the strictest provider takes."""
    return f"c{runtime.journal.state.seq + 1:05x}{index:03x}"


def plain_reply_event(completion: Completion, model: str, duration_s: float) -> ModelReplied:
    """Make the event for a reply in whose text no calls are to be looked for."""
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
    """Make the event for a reply, with the calls that it makes or stands for.

    `concluding` is whether the request asked for the answer now, which makes any code in the reply a quotation.
    """
    if completion.finish_reason == ENDLESS:
        return plain_reply_event(completion, model, duration_s)
    style = current_style(runtime)
    parsed = style.parse_reply(runtime, completion)
    cut_off = completion.finish_reason == "length"
    calls = [_to_tool_call(new_call_id(runtime, index), raw, cut_off=cut_off) for index, raw in enumerate(parsed.calls)]
    # An answer that was given as a call is not read again, or code that it quotes would run.
    if calls or parsed.text != completion.text:
        reading = Interpretation(parsed.text)
    else:
        reading = _interpret(runtime, style.wording, parsed.text, concluding=concluding)
    for index, (name, arguments) in enumerate(reading.calls):
        call = _to_tool_call(new_call_id(runtime, index), RawCall(None, name, json.dumps(arguments)), cut_off=False)
        calls.append(replace(call, written=True))
    return ModelReplied(
        model,
        reading.text,
        calls=tuple(as_meant(call, runtime.tools) for call in calls),
        reasoning=completion.reasoning,
        reasoning_returns=completion.reasoning_returns,
        signed=completion.signed,
        outline=completion.outline,
        finish_reason=completion.finish_reason,
        usage=completion.usage,
        duration_s=round(duration_s, 3),
        final=reading.final,
        announces=parsed.announces,
        need=parsed.need,
    )


def _interpret(runtime: Runtime, wording: Wording, text: str, *, concluding: bool) -> Interpretation:
    """Find what a reply with no call in it stands for: a file, a plan, or whatever the agent reads in it."""
    # The ledger says whether a file is awaited. The user may have changed the model, and so the style, since.
    if written := guided_edits.parse_announced_file(runtime, text):
        return written
    wants_plan = runtime.state.planning and not (runtime.thread or concluding)
    steps = wording.find_plan(text) if wants_plan else []
    if steps:
        arguments: Json = {"todos": steps}
        if design := "\n".join(line for line in text.split("\n") if line not in steps).strip():
            arguments["design"] = design
        return Interpretation(text, [(UPDATE_PLAN.name, arguments)])
    reading = runtime.agent.read(text)
    if concluding and not reading.final:
        return replace(reading, calls=[])
    return replace(reading, calls=[(tool, arguments) for tool, arguments in reading.calls if tool in runtime.tools])


def _to_tool_call(own_id: str, raw: RawCall, *, cut_off: bool) -> ToolCall:
    """Parse a call's arguments. If they cannot be read, the call has a `fault`, which the model will be told."""
    call = ToolCall(own_id, raw.name, arguments={}, provider_id=raw.id, signed=raw.signed)
    problem = raw.fault
    if not problem:
        try:
            return replace(call, arguments=_parse_arguments(raw.arguments))
        except (ValueError, RecursionError) as error:
            problem = str(error)
    if cut_off:
        fault = "The reply reached its length limit in the middle of this call. Do the work in smaller pieces."
    else:
        quoted = one_line(raw.arguments, _MOST_QUOTED_CHARACTERS)
        fault = f"The arguments are not a valid JSON object ({problem}): {quoted}\nMake the call again with valid JSON."
    return replace(call, fault=fault)


def _refuse_constant(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def _depth(value: object) -> int:
    if isinstance(value, dict):
        return 1 + max(map(_depth, value.values()), default=0)
    if isinstance(value, list):
        return 1 + max(map(_depth, value), default=0)
    return 1


def _parse_arguments(text: str) -> Json:
    value = json.loads(text.strip() or "{}", strict=False, parse_constant=_refuse_constant)
    if isinstance(value, str) and value.lstrip().startswith("{"):  # The model has encoded it twice.
        return _parse_arguments(value)
    if not isinstance(value, dict | None) or _depth(value) > _DEEPEST_NESTING:
        raise ValueError("expected {…}")
    return value or {}
