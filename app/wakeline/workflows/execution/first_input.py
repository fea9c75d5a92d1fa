"""What a run begins with."""

import secrets
from dataclasses import replace

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.values import Attachment, FlowRun, Image, Json
from wakeline.engine.context.steps import spoken
from wakeline.engine.runtime import Runtime, is_allowed
from wakeline.workflows.definition.pin_values import NodeError, as_json, brief
from wakeline.workflows.definition.program import Program


def begin(runtime: Runtime, program: Program, given: Json, *, is_agent: bool = False) -> FlowRun:
    journal, root, settings = runtime.journal, program.root, runtime.state.settings
    if settings.model_named and settings.model:  # for a flow that only passes them on, or tells of them
        given = {pin: getattr(settings, pin) for pin in ("provider", "model") if pin in program.pins} | given
    try:
        stored = replace(program, input=as_json(given)).to_bytes()
    except NodeError as error:
        raise UsageError(f"The flow's input cannot be used. {error}") from None
    return FlowRun(
        journal.id + f"-{runtime.state.seq + 1}" * bool(runtime.state.turns),
        root.id,
        root.name,
        root.source,
        journal.id,
        journal.blobs.put(stored),
        {name: brief(value, journal.secrets.mask) for name, value in given.items()},
        secrets.randbits(48),
        tuple((node.id, node.label) for node in root.reachable()),
        is_agent,
    )


def agent_input(runtime: Runtime, program: Program, message: e.MessageSent) -> Json:
    """The variables that `abstractcode.agent.v1` promises."""
    state, settings = runtime.state, runtime.state.settings
    restricted = bool(settings.only_tools or settings.disabled_tools)
    allowed = [name for name in runtime.tools if restricted and is_allowed(name, settings)]
    usual = program.root.entry.defaults.get("tools") if program.root.entry else None
    earlier = spoken(state.history)[-settings.max_messages if settings.max_messages > 0 else 0 :]
    attached: tuple[Attachment | Image, ...] = (*message.files, *message.images)
    attachments = [
        {"$artifact": each.blob, "filename": each.name, "content_type": getattr(each, "media_type", "text/plain")}
        for each in attached
    ]
    return {
        "prompt": message.text,
        **({"provider": settings.provider, "model": settings.model} if settings.model else {}),
        "tools": allowed if restricted else usual or [],
        "context": {"task": message.text, "messages": earlier, "attachments": attachments},
        "_limits": {
            "max_iterations": settings.max_iterations,
            "max_tokens": settings.max_tokens,
            "max_history_messages": settings.max_messages,
        },
        "_runtime": {"allowed_tools": allowed if restricted else None},
    }
