"""Starting a run for one of the protocol's clients."""

from starlette.requests import Request

from wakeline.core.errors import UsageError
from wakeline.core.json_values import as_list, as_names, as_object, as_text
from wakeline.core.tool_names import as_wire_name
from wakeline.core.values import Json
from wakeline.gateway.http import RefusalError, body_of, field
from wakeline.gateway.routes.endpoint import route
from wakeline.gateway.sessions import artifacts
from wakeline.gateway.sessions.hub import Hub
from wakeline.gateway.sessions.mirror import Mirror
from wakeline.host.handle.bundles import Bundles, EntryPoint
from wakeline.host.session.client_runs import RunRequest

_SMALLEST_WINDOW_TOKENS = 1024


async def start_run(hub: Hub, request: Request) -> Json:
    body = await body_of(request)
    entry_point = await _entry_point(hub, body)
    input_data = field(body, "input_data", dict, default={})
    session_id = field(body, "session_id", str, default="") or hub.host.stored.new_id()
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
        run_request = RunRequest(
            entry_point=entry_point,
            client_session_id=session_id,
            input_data=input_data,
            prompt=prompt,
            attached=artifacts.as_attachments(mirror, references),
            provider=as_text(input_data.get("provider") or runtime_options.get("provider")),
            model=as_text(input_data.get("model") or runtime_options.get("model")),
            overrides={} if entry_point.program else _overrides(input_data),
            earlier_overrides=_earlier_overrides(mirror),
            history=_history(context, prompt),
        )
        await handle.remote.start_run(run_request)
        assert mirror.run
        return {"run_id": mirror.run.id}


async def _entry_point(hub: Hub, body: Json) -> EntryPoint:
    prefix, _, flow_id = field(body, "flow_id", str, default="").rpartition(":")
    bundle_id, _, version = (prefix or field(body, "bundle_id", str, default="")).partition("@")
    version = version or field(body, "bundle_version", str, default="")
    return await Bundles(hub.workspace).entry_point(bundle_id, version, flow_id)


def _overrides(input_data: Json) -> Json:
    """Return the settings that an agent's input names."""
    overrides: Json = {}
    if system := field(input_data, "system", str, default=""):
        overrides["system_prompt"] = system
    steps = input_data.get("max_iterations")
    if type(steps) is int and steps > 0:
        overrides["max_iterations"] = steps
    window = input_data.get("max_in_tokens")
    if type(window) is int and window > 0:
        overrides["max_tokens"] = max(window, _SMALLEST_WINDOW_TOKENS)
    allowed = _allowed_tools(input_data)
    if allowed is not None:
        overrides["only_tools"] = tuple(allowed) or ("-",)  # That is no tool's name, so an empty list allows none.
    return overrides


def _allowed_tools(input_data: Json) -> list[str] | None:
    """Return the tools that the input allows, if it says. Of two lists, only what is in both counts."""
    tools = _tool_names(input_data.get("tools"))
    runtime_tools = _tool_names(as_object(input_data.get("_runtime")).get("allowed_tools"))
    if tools is None:
        return runtime_tools
    if runtime_tools is None:
        return tools
    return [name for name in tools if name in runtime_tools]


def _tool_names(value: object) -> list[str] | None:
    return None if value is None else [as_wire_name(name) for name in as_names(value)]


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


ROUTES = (route("POST", "/runs/start", start_run),)
