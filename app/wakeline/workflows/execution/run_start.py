"""What a run begins with."""

import asyncio
import secrets
from dataclasses import replace

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.json_values import JsonValueError, as_json, brief
from wakeline.core.values import FlowRun, Json
from wakeline.engine.context.steps import as_flow_messages
from wakeline.engine.runtime import Runtime, is_allowed
from wakeline.workflows.definition.program import Program
from wakeline.workflows.loading.loader import program_to_bytes

_SEED_BITS = 48


async def prepare_run(runtime: Runtime, program: Program, inputs: Json, *, is_agent: bool = False) -> FlowRun:
    """Store the program with its input, and return the description of a new run of it."""
    journal = runtime.journal
    settings = runtime.state.settings
    root = program.root
    if settings.model_named and settings.model:
        # The model nodes would get these anyway. This is for a flow that only passes them on, or tells of them.
        named = {"provider": settings.provider, "model": settings.model}
        inputs = {pin: value for pin, value in named.items() if pin in program.pins} | inputs
    try:
        stored = program_to_bytes(replace(program, input=as_json(inputs)))
    except JsonValueError as error:
        raise UsageError(f"The flow's input cannot be used. {error}") from None
    digest = await asyncio.to_thread(journal.blobs.put, stored, sync=False)
    state = runtime.state
    return FlowRun(
        id=f"{journal.id}-{state.seq + 1}" if state.turns else journal.id,
        flow=root.id,
        name=root.name,
        source=root.source,
        session=journal.id,
        program=digest,
        input={name: brief(value, journal.secrets.mask) for name, value in inputs.items()},
        seed=secrets.randbits(_SEED_BITS),
        outline=tuple((node.id, node.label) for node in root.reachable()),
        is_agent=is_agent,
    )


def agent_input(runtime: Runtime, program: Program, message: e.MessageSent) -> Json:
    """Return the variables that `abstractcode.agent.v1` promises."""
    settings = runtime.state.settings
    if settings.only_tools or settings.disabled_tools:
        tools = allowed = [name for name in runtime.tools if is_allowed(name, settings)]
    else:
        entry = program.root.entry
        allowed = None
        tools = (entry.defaults.get("tools") if entry else None) or []
    earlier = as_flow_messages(runtime.state.history)
    if settings.max_messages > 0:
        earlier = earlier[-settings.max_messages :]
    model = {"provider": settings.provider, "model": settings.model} if settings.model else {}
    return {
        "prompt": message.text,
        **model,
        "tools": tools,
        "context": {"task": message.text, "messages": earlier, "attachments": _describe_attachments(message)},
        "_limits": {
            "max_iterations": settings.max_iterations,
            "max_tokens": settings.max_tokens,
            "max_history_messages": settings.max_messages,
        },
        "_runtime": {"allowed_tools": allowed},
    }


def _describe_attachments(message: e.MessageSent) -> list[Json]:
    files = [{"$artifact": file.blob, "filename": file.name, "content_type": "text/plain"} for file in message.files]
    images = [
        {"$artifact": image.blob, "filename": image.name, "content_type": image.media_type} for image in message.images
    ]
    return [*files, *images]
