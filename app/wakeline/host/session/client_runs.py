"""Starting a turn as one of the gateway protocol's runs, which names its own agent or flow, model and limits."""

import asyncio
import json
from dataclasses import dataclass, replace

from wakeline.config.models.names import choose_model
from wakeline.core import events as e
from wakeline.core.codec import build, plain
from wakeline.core.json_values import as_object
from wakeline.core.values import Attachment, Image, Json, Settings
from wakeline.host.handle.bundles import EntryPoint
from wakeline.host.session.destination import at_earlier_address
from wakeline.host.session.session import Session
from wakeline.host.workspace.remote_limits import check_mentions
from wakeline.workflows.definition.graph import AGENT_INTERFACE
from wakeline.workflows.definition.program import Program, as_agent
from wakeline.workflows.execution import run_start


@dataclass(frozen=True, slots=True, kw_only=True)
class RunRequest:
    entry_point: EntryPoint
    client_session_id: str  # The client may have made it up.
    input_data: Json  # as the client sent it
    prompt: str
    attached: tuple[Image | Attachment, ...]
    provider: str
    model: str
    # The rest are for one of our agents.
    overrides: Json  # Fields of Settings, for this run alone.
    earlier_overrides: Json  # Those of the run before, each as the value that it replaced and its own.
    history: str  # A conversation that began elsewhere.


async def start_run(session: Session, request: RunRequest) -> None:
    await session.preparation.get_ready(needs_model=False)
    await asyncio.to_thread(check_mentions, session.runtime.workspace, request.prompt)
    gathered = await session.attachments.for_message(request.prompt, request.attached)
    masked_input = json.dumps(session.journal.secrets.mask_all(request.input_data)).encode()
    stored_input = await asyncio.to_thread(session.journal.blobs.put, masked_input)

    message = e.MessageSent(request.prompt, tuple(gathered.images), tuple(gathered.files))
    settings = _with_model(session, _without(request.earlier_overrides, session.state.settings), request)
    if program := request.entry_point.program:
        session.configurator.change(settings)
        message = await _with_flow(session, program, request.input_data, message)
    else:
        session.configurator.change(replace(settings, agent=request.entry_point.flow_id, **request.overrides))
        message = await session.turns.prepare_message(message)
        if request.history and not session.state.turns:
            session.journal.append(e.NoteAdded("earlier", f"The conversation so far:\n{request.history}"))
    await session.turns.begin(message)

    origin = {
        "bundle_id": request.entry_point.bundle_id,
        "bundle_version": request.entry_point.bundle_version,
        "flow_id": request.entry_point.flow_id,
        "session_id": request.client_session_id,
        "input": stored_input,
        "overrides": {name: [plain(getattr(settings, name)), plain(new)] for name, new in request.overrides.items()},
    }
    session.journal.append(e.CommandReceived("", "start", origin))
    session.attachments.sent(gathered)


def _without(overrides: Json, settings: Settings) -> Settings:
    """Take back what an earlier run overrode. What the session's own user has set, before or since, stays."""
    fields = plain(settings)
    for name, (replaced, override) in overrides.items():
        if fields[name] == override:
            fields[name] = replaced
    return build(Settings, fields)


def _with_model(session: Session, settings: Settings, request: RunRequest) -> Settings:
    config = session.checkout.config
    wanted = choose_model(settings, request.provider or None, request.model or None, config, settings.base_url)
    if wanted.provider == settings.provider:
        return wanted
    return at_earlier_address(wanted, session.journal)


async def _with_flow(session: Session, program: Program, input_data: Json, message: e.MessageSent) -> e.MessageSent:
    is_agent = AGENT_INTERFACE in program.root.interfaces and bool(program.root.of_type("on_flow_end"))
    if is_agent:
        program = as_agent(program)
        await session.flows.find_model(program)
        input_data = _over_usual_input(input_data, run_start.agent_input(session.runtime, program, message))
    run = await run_start.prepare_run(session.runtime, program, input_data, is_agent=is_agent)
    return replace(message, text=message.text or f"Run the flow {run.name}", flow=run)


def _over_usual_input(input_data: Json, usual: Json) -> Json:
    """Lay what the client gave over an agent's usual input. The attachments stay those that we have checked."""
    context = usual["context"] | {name: value for name, value in as_object(input_data.get("context")).items() if value}
    context["attachments"] = usual["context"]["attachments"]
    return usual | {name: value for name, value in input_data.items() if value not in (None, "")} | {"context": context}
