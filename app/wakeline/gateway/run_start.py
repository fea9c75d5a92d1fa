"""Starting a run for one of the protocol's clients."""

import asyncio
import json
from dataclasses import replace

from wakeline.config.model_names import choose_model
from wakeline.core import __version__
from wakeline.core import events as e
from wakeline.core.codec import build, plain
from wakeline.core.errors import UsageError
from wakeline.core.text import one_line
from wakeline.core.tool_names import as_wire_name
from wakeline.core.values import Json, Settings
from wakeline.engine.agents import AGENTS
from wakeline.gateway import artifacts
from wakeline.gateway.client_limits import check_mentions
from wakeline.gateway.http import RefusalError, field
from wakeline.gateway.hub import Hub
from wakeline.gateway.mirror import Mirror
from wakeline.host.session.destination import at_earlier_address
from wakeline.host.session.session import Session
from wakeline.ledger.journal import new_session_id
from wakeline.workflows.catalogue.installed import OUR_BUNDLE, Installed
from wakeline.workflows.catalogue.library import shipped
from wakeline.workflows.definition.graph import AGENT_INTERFACE
from wakeline.workflows.definition.pin_values import as_list, as_names, as_object, as_text
from wakeline.workflows.definition.program import Program, as_agent
from wakeline.workflows.execution import first_input


def our_bundle() -> Json:
    """The agents, and the flows that wakeline ships, as a client finds them."""
    described = {name: each.summary for name, each in AGENTS.items()}
    described |= {name: program.root.description for name, program in shipped().items()}
    reference = f"{OUR_BUNDLE}@{__version__}"
    usual = {"interfaces": [AGENT_INTERFACE], "deprecated": False, "deprecated_reason": None}
    return {
        "bundle_id": OUR_BUNDLE,
        "bundle_version": __version__,
        "bundle_ref": reference,
        "created_at": "",
        "default_entrypoint": "react",
        "entrypoints": [
            {"flow_id": name, "workflow_id": f"{reference}:{name}", "name": name, "description": text} | usual
            for name, text in described.items()
        ],
    }


def _entry_point(hub: Hub, body: Json) -> tuple[Json, Program | None]:
    """Only ours and those of installed bundles: a client names no file."""
    prefix, _, flow_id = field(body, "flow_id", str, "").rpartition(":")
    name, _, version = (prefix or field(body, "bundle_id", str, "")).partition("@")
    version = version or field(body, "bundle_version", str, "")
    if name == OUR_BUNDLE and version not in ("", __version__):
        raise RefusalError(404, f"The bundle {OUR_BUNDLE} is here only in version {__version__}.")
    if name in ("", OUR_BUNDLE) and ((own := flow_id or "react") in AGENTS or own in shipped()):
        program = None if own in AGENTS else shipped()[own]
        return {"bundle_id": OUR_BUNDLE, "bundle_version": __version__, "flow_id": own}, program
    installed = Installed(hub.project.root, with_repository=hub.host.has_trust_flag_for(hub.project.root))
    if not name and installed.named(flow_id):
        name, flow_id = flow_id, ""
    bundles = installed.named(name + f"@{version}" * bool(version)) if name else installed.bundles()
    if not (bundle := next((x for x in bundles if not flow_id or flow_id in x.flows), None)):
        raise RefusalError(404, f"No bundle here has the flow {one_line(':'.join(filter(None, [name, flow_id])))!r}.")
    if installed.deprecation(bundle, flow_id := flow_id or bundle.default) is not None:
        raise RefusalError(409, f"{bundle.id}:{flow_id} is deprecated.")
    return {"bundle_id": bundle.id, "bundle_version": bundle.version, "flow_id": flow_id}, bundle.program(flow_id)


def _with_model(settings: Settings, given: Json, session: Session) -> Settings:
    provider, model = (as_text(given.get(x) or as_object(given.get("_runtime")).get(x)) for x in ("provider", "model"))
    wanted = choose_model(settings, provider or None, model or None, session.project.config, settings.base_url)
    return wanted if wanted.provider == settings.provider else at_earlier_address(wanted, session.journal)


def _wishes(given: Json) -> Json:
    """The settings that an agent's input names."""
    wishes: Json = {}
    if system := field(given, "system", str, ""):
        wishes["system_prompt"] = system
    if type(steps := given.get("max_iterations")) is int and steps > 0:
        wishes["max_iterations"] = steps
    if type(window := given.get("max_in_tokens")) is int and window > 0:
        wishes["max_tokens"] = max(window, 1024)
    lists = given.get("tools"), as_object(given.get("_runtime")).get("allowed_tools")
    if allowed := [list(map(as_wire_name, as_names(each))) for each in lists if each is not None]:
        # "-" is no tool's name, so an empty list allows none.
        wishes["only_tools"] = tuple(name for name in allowed[0] if name in allowed[-1]) or ("-",)
    return wishes


def _without_earlier_wishes(mirror: Mirror, settings: Settings) -> Settings:
    """They were for one run. What the session's own user has set, before or since, stays."""
    origins = (run.origin for run in reversed(mirror.runs.values()))
    overrides: Json = next((each["overrides"] for each in origins if "overrides" in each), {})
    now = plain(settings)
    return build(Settings, now | {name: was for name, (was, wished) in overrides.items() if now[name] == wished})


def _tell_history(session: Session, messages: list[Json], prompt: str) -> None:
    """Older clients keep the conversation themselves, and may bring one that began elsewhere."""
    said = [(as_text(each.get("role")), as_text(each.get("content"))) for each in map(as_object, messages)]
    said = said[:-1] if said[-1:] == [("user", prompt)] else said
    if said and not session.state.turns:
        text = "\n\n".join(f"{role}: {content}" for role, content in said)
        session.journal.append(e.NoteAdded("earlier", f"The conversation so far:\n{text}"))


async def start_run(hub: Hub, body: Json) -> str:
    origin, program = await asyncio.to_thread(_entry_point, hub, body)
    given, session_id = field(body, "input_data", dict, {}), field(body, "session_id", str, "") or new_session_id()
    context = as_object(given.get("context"))
    prompt = as_text(given.get("prompt") or context.get("task"))
    if not program and not prompt.strip():
        raise UsageError("input_data needs a prompt.")
    async with hub.steering(session_id, create=True) as (session, mirror):
        if session.working:
            raise RefusalError(409, "This session has a run at work. Wait for it, or cancel it.")
        await session.get_ready(needs_model=False)
        check_mentions(session.runtime.workspace, prompt)
        refs = [
            *as_list(given.get("attachments")),
            *as_list(context.get("attachments")),
            *as_list(context.get("media")),
        ]
        found = await session.attachments.for_message(prompt, artifacts.attached(mirror, refs))
        message = e.MessageSent(prompt, tuple(found.images), tuple(found.files))
        settings = _with_model(_without_earlier_wishes(mirror, session.state.settings), given, session)
        wishes = {} if program else _wishes(given)
        if program:
            session.change_settings(settings)
            message = await _with_flow(session, program, given, message)
        else:
            session.change_settings(replace(settings, agent=origin["flow_id"], **wishes))
            message = await session.for_the_agent(message)
            _tell_history(session, as_list(context.get("messages")), prompt)
        stored = session.journal.blobs.put(json.dumps(session.journal.secrets.mask_all(given)).encode())
        session.begin(message)
        overrides = {name: [plain(getattr(settings, name)), plain(value)] for name, value in wishes.items()}
        origin |= {"session_id": session_id, "input": stored, "overrides": overrides}
        session.journal.append(e.CommandReceived("", "start", origin))
        session.attachments.sent(found)
        assert mirror.run
        return mirror.run.id


async def _with_flow(session: Session, program: Program, given: Json, message: e.MessageSent) -> e.MessageSent:
    if is_agent := AGENT_INTERFACE in program.root.interfaces and bool(program.root.of_type("on_flow_end")):
        await session.flows.find_model(program := as_agent(program))
        usual = first_input.agent_input(session.runtime, program, message)
        context = usual["context"] | {name: x for name, x in as_object(given.get("context")).items() if x}
        given = usual | {name: x for name, x in given.items() if x not in (None, "")}
        given["context"] = context | {"attachments": usual["context"]["attachments"]}
    run = first_input.begin(session.runtime, program, given, is_agent=is_agent)
    return replace(message, text=message.text or f"Run the flow {run.name}", flow=run)
