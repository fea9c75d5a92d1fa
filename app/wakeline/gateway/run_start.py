"""Reading the request by which one of the protocol's clients starts a run."""

from wakeline.core.errors import UsageError
from wakeline.core.json_values import as_list, as_names, as_object, as_text
from wakeline.core.tool_names import as_wire_name
from wakeline.core.values import Json
from wakeline.gateway import artifacts
from wakeline.gateway.http import RefusalError, field
from wakeline.gateway.hub import Hub
from wakeline.gateway.mirror import Mirror
from wakeline.host.bundles import Bundles, EntryPoint
from wakeline.host.session.client_runs import RunRequest

_SMALLEST_WINDOW_TOKENS = 1024


async def start_run(hub: Hub, body: Json) -> str:
    """Start the run, and return its id."""
    entry_point = await _entry_point(hub, body)
    input_data = field(body, "input_data", dict, {})
    session_id = field(body, "session_id", str, "") or hub.host.stored.new_id()
    context = as_object(input_data.get("context"))
    runtime_options = as_object(input_data.get("_runtime"))
    prompt = as_text(input_data.get("prompt") or context.get("task"))
    if not entry_point.program and not prompt.strip():
        raise UsageError("input_data needs a prompt.")
    references = [
        *as_list(input_data.get("attachments")),
        *as_list(context.get("attachments")),
        *as_list(context.get("media")),
    ]
    async with hub.steering(session_id, create=True) as (handle, mirror):
        if handle.is_working:
            raise RefusalError(409, "This session has a run at work. Wait for it, or cancel it.")
        request = RunRequest(
            entry_point=entry_point,
            client_session_id=session_id,
            input_data=input_data,
            prompt=prompt,
            attached=artifacts.attached(mirror, references),
            provider=as_text(input_data.get("provider") or runtime_options.get("provider")),
            model=as_text(input_data.get("model") or runtime_options.get("model")),
            overrides={} if entry_point.program else _overrides(input_data),
            earlier_overrides=_earlier_overrides(mirror),
            history=_history(context, prompt),
        )
        await handle.remote.start_run(request)
        assert mirror.run
        return mirror.run.id


async def _entry_point(hub: Hub, body: Json) -> EntryPoint:
    prefix, _, flow_id = field(body, "flow_id", str, "").rpartition(":")
    bundle_id, _, version = (prefix or field(body, "bundle_id", str, "")).partition("@")
    version = version or field(body, "bundle_version", str, "")
    return await Bundles(hub.workspace).entry_point(bundle_id, version, flow_id)


def _overrides(input_data: Json) -> Json:
    """Return the settings that an agent's input names."""
    overrides: Json = {}
    if system := field(input_data, "system", str, ""):
        overrides["system_prompt"] = system
    steps = input_data.get("max_iterations")
    if type(steps) is int and steps > 0:
        overrides["max_iterations"] = steps
    window = input_data.get("max_in_tokens")
    if type(window) is int and window > 0:
        overrides["max_tokens"] = max(window, _SMALLEST_WINDOW_TOKENS)
    given_lists = input_data.get("tools"), as_object(input_data.get("_runtime")).get("allowed_tools")
    tool_lists = [list(map(as_wire_name, as_names(names))) for names in given_lists if names is not None]
    if tool_lists:
        in_both = tuple(name for name in tool_lists[0] if name in tool_lists[-1])
        overrides["only_tools"] = in_both or ("-",)  # That is no tool's name, so an empty list allows none.
    return overrides


def _earlier_overrides(mirror: Mirror) -> Json:
    for run in reversed(mirror.runs.values()):
        if "overrides" in run.origin:
            return as_object(run.origin["overrides"])
    return {}


def _history(context: Json, prompt: str) -> str:
    """Return the conversation before the prompt. Older clients keep it themselves, and it may have begun elsewhere."""
    objects = map(as_object, as_list(context.get("messages")))
    messages = [(as_text(message.get("role")), as_text(message.get("content"))) for message in objects]
    if messages and messages[-1] == ("user", prompt):
        messages.pop()
    return "\n\n".join(f"{role}: {content}" for role, content in messages)
