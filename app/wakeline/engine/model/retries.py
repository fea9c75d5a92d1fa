"""What to do when a request to the model fails: send it without what was refused, wait and try again, or give up."""

import random
from dataclasses import replace

from wakeline.core import events as e
from wakeline.engine.calls.mcp_tools import refused_tools
from wakeline.engine.context.request_prefix import prepare
from wakeline.engine.context.window import tool_schemas
from wakeline.engine.runtime import Runtime
from wakeline.providers.protocol import ModelError

_MOST_ATTEMPTS = 5
FIRST_WAIT_S = 1.0
NO_EFFORT_SETTING = "has no setting for effort, so none is sent"
_LONGEST_WAIT_S = 300
_MOST_JITTER = 1.25  # Each wait is stretched by a random factor of up to this.
_MOST_MALFORMED_CALLS = 3  # Each is a whole reply that is paid for.
_AFTER_A_MALFORMED_CALL = (
    "Your last reply was thrown away, and none of its calls ran. {error} Make the call again as a plain function call "
    "to one of your tools, with valid JSON arguments. If they are long, do the work in smaller pieces."
)


async def leave_out_what_was_refused(runtime: Runtime, error: ModelError, failure: e.ModelFailed) -> bool:
    """Keep a tool or a capability that the error objects to out of later requests. Tell whether anything was."""
    return await _leave_out_tools(runtime, error, failure) or await _switch_off_capability(runtime, error, failure)


def tell_model_of_its_mistake(runtime: Runtime, error: ModelError) -> None:
    if error.kind == "malformed_call":
        runtime.append(e.NoteAdded("try_again", _AFTER_A_MALFORMED_CALL.format(error=error)))


async def _leave_out_tools(runtime: Runtime, error: ModelError, failure: e.ModelFailed) -> bool:
    prepared = runtime.state.prepared
    if not prepared or error.kind not in ("final", "no_tools"):
        return False
    offered = tuple(schema["function"]["name"] for schema in tool_schemas(prepared).schemas)
    refused = [name for name in refused_tools(error.message, offered) if name in runtime.tools]
    if not refused:
        return False
    runtime.append(failure)
    for tool in refused:
        runtime.services.servers.leave_out(tool, "the provider refuses its schema")
    await prepare(runtime.conversation, prepared.profile)
    return True


async def _switch_off_capability(runtime: Runtime, error: ModelError, failure: e.ModelFailed) -> bool:
    prepared = runtime.state.prepared
    if not prepared:
        return False
    match error.kind:
        case "no_tools":
            profile = replace(prepared.profile, native_tools=False)
            consequence = "has no native tool calls, so the tools are described in its prompt"
        case "no_vision":
            profile = replace(prepared.profile, vision=False)
            consequence = "cannot see images, so they are left out"
        case "no_reasoning":
            profile = replace(prepared.profile, reasoning=False)
            consequence = NO_EFFORT_SETTING
        case _:
            return False
    if profile == prepared.profile:  # It was off already.
        return False
    runtime.append(failure)
    runtime.append(e.NoticeShown(f"{runtime.state.settings_in_use.model} {consequence}."))
    await prepare(runtime.conversation, profile)
    return True


def wait_before_retry(error: ModelError, attempt: int, *, was_up: bool) -> float | None:
    """Return the seconds to wait before the next attempt, or None if there is to be none."""
    if error.kind == "malformed_call":
        return FIRST_WAIT_S if attempt < _MOST_MALFORMED_CALLS else None
    # A server that was never up is better reported at once; one that went away in mid-turn is probably restarting.
    is_transient = error.kind == "transient" or (error.kind == "unreachable" and was_up)
    asked_for_s = error.retry_after_s or 0
    if not is_transient or attempt >= _MOST_ATTEMPTS or asked_for_s > _LONGEST_WAIT_S:
        return None
    backoff_s = FIRST_WAIT_S * 2.0 ** (attempt - 1) * random.uniform(1, _MOST_JITTER)
    return max(round(backoff_s, 2), asked_for_s)


def final_error(error: ModelError, attempts: int) -> ModelError:
    """Add to the message of an error that was worth another try why it gets no more."""
    if error.kind == "malformed_call":
        return replace(error, message=f"{error} It was asked {attempts} times. Resume, or try another model.")
    if error.kind != "transient":
        return error
    asked_for_s = error.retry_after_s or 0
    if asked_for_s > _LONGEST_WAIT_S:
        return replace(error, message=f"{error} It asks for a wait of {asked_for_s / 60:.0f} minutes.")
    return replace(error, message=f"{error} It was tried {attempts} times.")
