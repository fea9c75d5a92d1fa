"""/flow: the `flow` commands, for the run of this conversation."""

import asyncio
from pathlib import Path

from wakeline.config.environment import expand_user
from wakeline.core.commands import RunFlow
from wakeline.core.errors import UsageError
from wakeline.core.flow_state import MAIN_FLOW_THREAD
from wakeline.core.json_values import JsonValueError, as_json, lookup
from wakeline.core.text import one_line, to_json
from wakeline.host.session.session import Session
from wakeline.host.slash import turns
from wakeline.host.slash.arguments import (
    flow_paths_in,
    parse_options,
    split_first_word,
    split_words,
)
from wakeline.host.slash.callers import RemoteWithinWorkspace
from wakeline.host.slash.command import Command, Context, Result
from wakeline.host.storage import flow_runs

_VERBS = {
    "run": "Run a flow as this conversation's next turn",
    "resume": "Carry on its run",
    "pause": "Stop after the current step",
    "resume-run": "Carry on a paused run",
    "cancel": "End the run for good",
    "emit": "Send it an event",
    "vars": "Show its variables",
    "runs": "List the stored runs",
    "attach": "Open another run's session",
    "list": "List the flows that can be run by name",
}
_MOST_RUNS_LISTED = 20
_APPROVAL_FLAGS = ("auto-approve", "accept-tools", "auto-accept")
_RUN_USAGE = "Use /flow run FLOW [NAME=VALUE …] [--input-json JSON] [--input-file PATH] [--flows-dir DIR]."
_EMIT_USAGE = "Use /flow emit NAME [--payload-json JSON] [--scope SCOPE], or --wait-key KEY in place of the name."


def _optional_path(session: Session, text: str) -> Path | None:
    return session.checkout.root / expand_user(text) if text else None


async def _run(session: Session, text: str) -> Result:
    from wakeline.workflows.command_line.inputs import read_json_flags

    valued = "input-json-file", "input-json", "input-file", "flows-dir", "param", "verbosity"
    rest, options = parse_options(text, _RUN_USAGE, valued=valued, bare=("wait-until", *_APPROVAL_FLAGS))
    words = split_words(rest)
    if not words:
        raise UsageError(_RUN_USAGE)
    if any(flag in options for flag in _APPROVAL_FLAGS):
        raise UsageError("In a conversation its own approval mode holds. /auto-accept changes that.")
    session.work.require_idle()
    await session.preparation.reload()
    file = _optional_path(session, options.last("input-file") or options.last("input-json-file"))
    command = RunFlow(
        words[0],
        flows_dir=_optional_path(session, options.last("flows-dir")),
        input_json=await asyncio.to_thread(read_json_flags, options.last("input-json") or None, file, "input"),
        params=tuple(options.get("param", ())),
        words=tuple(words[1:]),
    )
    advice = "In a conversation its own modes hold, and commands such as /sandbox change them. "
    await session.flows.start(command, advice)
    return Result(started_turn=True)


async def _emit(session: Session, text: str) -> Result | str:
    from wakeline.workflows.command_line.inputs import read_json_flags

    rest, options = parse_options(
        text, _EMIT_USAGE, valued=("name", "wait-key", "scope", "session-id", "payload-json", "payload-file")
    )
    file = _optional_path(session, options.last("payload-file"))
    payload = await asyncio.to_thread(read_json_flags, options.last("payload-json") or None, file, "payload")
    name = options.last("name") or rest
    key = options.last("wait-key")
    scope = options.last("scope") or "session"
    session_id = options.last("session-id")
    request = flow_runs.emit_request(
        session.state.flow, name=name, wait_key=key, scope=scope, session=session_id, payload=payload
    )
    if not session.flows.deliver(request.event, request.keys):
        raise UsageError(f"Nothing in this run waits for {one_line(name or key)!r}. /status says what does.")
    await session.flows.carry_on()
    if session.work.is_running:
        return Result(started_turn=True)
    return "The run has the event, and /flow resume carries it on."


async def _variables(session: Session, path: str) -> str:
    strand = await session.flows.driver.caught_up(MAIN_FLOW_THREAD)
    try:
        return to_json(as_json(lookup(strand.run.variables, path) if path else strand.run.variables), indent=2)
    except JsonValueError as error:
        raise UsageError(str(error)) from None


def _list_runs(session: Session) -> str:
    store = session.shared.store
    lines = [flow_runs.run_line(store, run) for run in flow_runs.runs(store)[:_MOST_RUNS_LISTED]]
    return "\n".join(lines) or "No flow has been run."


async def _attach(context: Context, reference: str) -> Result | str:
    session = context.session
    session.work.require_idle()
    session_id = await context.find_stored(reference)
    await asyncio.to_thread(flow_runs.attach, session.shared.store, session.checkout.root, session_id)
    if session_id == session.id:
        return "That is this session."
    return Result(switch_to=await context.open_stored(session_id))


async def flow(context: Context, text: str) -> Result | str:
    session = context.session
    verb, rest = split_first_word(text)
    if not verb:
        return "\n".join(f"/flow {name:<12}{meaning}" for name, meaning in _VERBS.items())
    if verb not in _VERBS:
        raise UsageError(f"/flow has no {one_line(verb)!r}. To run a flow: /flow run {one_line(text)}")
    if verb == "run":
        return await _run(session, rest)
    if verb == "list":
        known = await session.flows.listing()
        return "\n".join(f"{name}  {description}" for name, description in known.items())
    if verb == "runs":
        return await asyncio.to_thread(_list_runs, session)
    if verb == "attach":
        return await _attach(context, rest)
    return await _steer_run(context, verb, rest)


async def _steer_run(context: Context, verb: str, rest: str) -> Result | str:
    """Carry out one of the verbs that act on this conversation's run."""
    session = context.session
    if not session.state.flow:
        raise UsageError("The last turn was no flow's. /flow run starts one, and /flow attach ID opens a stored run.")
    if verb == "emit":
        return await _emit(session, rest)
    if verb == "vars":
        return await _variables(session, rest)
    if verb == "pause":
        return await turns.pause(context, rest)
    if verb == "cancel":
        return await turns.cancel(context, rest)
    if verb == "resume-run" and session.work.is_running:
        session.turns.lift_pause()
        return ""
    return await turns.resume(context, "")


async def _runnable(session: Session) -> dict[str, str]:
    known = await session.flows.listing()
    return {f"run {name}": description for name, description in known.items()}


COMMANDS = (
    Command(
        "flow",
        flow,
        "run|emit|vars|runs …",
        "Run a VisualFlow workflow, or steer its run",
        callers=RemoteWithinWorkspace(flow_paths_in),
        choices=_VERBS,
        suggest=_runnable,
    ),
)
