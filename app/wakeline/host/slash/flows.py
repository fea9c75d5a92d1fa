"""/flow: the `flow` commands, for the run of this conversation."""

import asyncio
from pathlib import Path

from wakeline.config.environment import expanded
from wakeline.core.errors import UsageError
from wakeline.core.flow_state import MAIN
from wakeline.core.text import one_line, to_json
from wakeline.host.session.session import Session
from wakeline.host.slash import turns
from wakeline.host.slash.command import Command, Result, options, words_of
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
_RUN = "Use /flow run FLOW [NAME=VALUE …] [--input-json JSON] [--input-file PATH] [--flows-dir DIR]."
_EMIT = "Use /flow emit NAME [--payload-json JSON] [--scope SCOPE], or --wait-key KEY in place of the name."


def _path(session: Session, text: str) -> Path | None:
    return session.project.root / expanded(text) if text else None


async def _run(session: Session, text: str) -> Result:
    from wakeline.workflows.command_line.inputs import gather, json_from

    valued = "input-json-file", "input-json", "input-file", "flows-dir", "param", "verbosity"
    rest, given = options(text, _RUN, valued=valued, bare=("wait-until", "auto-approve", "accept-tools", "auto-accept"))
    if not (words := words_of(rest)):
        raise UsageError(_RUN)
    if {"auto-approve", "accept-tools", "auto-accept"} & given.keys():
        raise UsageError("In a conversation its own approval mode holds. /auto-accept changes that.")
    session.require_idle()
    await session.reload()
    program = await session.flows.find(words[0], flows_dir=_path(session, given.last("flows-dir")))
    file = _path(session, given.last("input-file") or given.last("input-json-file"))
    whole = json_from(given.last("input-json") or None, file, "input")
    advice = "In a conversation its own modes hold, and commands such as /sandbox change them. "
    await session.flows.start(program, gather(whole, given.get("param", ()), words[1:], program.pins, advice))
    return Result(started=True)


async def _emit(session: Session, text: str) -> Result | str:
    from wakeline.workflows.command_line.inputs import json_from

    rest, given = options(
        text, _EMIT, valued=("name", "wait-key", "scope", "session-id", "payload-json", "payload-file")
    )
    payload = json_from(given.last("payload-json") or None, _path(session, given.last("payload-file")), "payload")
    name, key, scope, session_id = (given.last(each) for each in ("name", "wait-key", "scope", "session-id"))
    letter = flow_runs.event_for(session.state.flow, name or rest, key, scope or "session", session_id, payload)
    if not session.flows.deliver(letter["event"], tuple(letter["keys"])):
        raise UsageError(f"Nothing in this run waits for {one_line(name or rest or key)!r}. /status says what does.")
    await session.flows.carry_on()
    return Result(started=True) if session.working else "The run has the event, and /flow resume carries it on."


async def _variables(session: Session, path: str) -> str:
    from wakeline.workflows.definition.pin_values import NodeError, as_json, lookup

    strand = await session.flows.driver.caught_up(MAIN)
    try:
        return to_json(as_json(lookup(strand.run.variables, path) if path else strand.run.variables), indent=2)
    except NodeError as error:
        raise UsageError(str(error)) from None


async def flow(session: Session, text: str) -> Result | str:
    verb, rest = [*text.split(maxsplit=1), "", ""][:2]
    if verb not in _VERBS:
        listing = "\n".join(f"/flow {name:<12}{meaning}" for name, meaning in _VERBS.items())
        if verb:
            raise UsageError(f"/flow has no {one_line(verb)!r}. To run a flow: /flow run {one_line(text)}")
        return listing
    if verb == "run":
        return await _run(session, rest)
    if verb == "list":
        known = await asyncio.to_thread(session.flows.library().listing)
        return "\n".join(f"{name}  {what}" for name, what in known.items())
    if verb == "runs":
        store = session.host.store
        return (
            "\n".join(flow_runs.run_line(store, each) for each in flow_runs.runs(store)[:20]) or "No flow has been run."
        )
    if verb == "attach":
        session.require_idle()
        found = session.host.store.find(rest, session.project.root)
        flow_runs.attach(session.host.store, session.project.root, found.id)
        return (
            "That is this session."
            if found.id == session.journal.id
            else Result(switch_to=await session.host.open(found.id))
        )
    if not session.state.flow:
        raise UsageError("The last turn was no flow's. /flow run starts one, and /flow attach ID opens a stored run.")
    if verb == "resume-run" and session.working:
        session.flows.unpause()
        return ""
    handlers = {"emit": _emit, "vars": _variables, "pause": turns.pause, "cancel": turns.cancel}
    return await handlers[verb](session, rest) if verb in handlers else await turns.resume(session, "")


async def _runnable(session: Session) -> dict[str, str]:
    known = await asyncio.to_thread(session.flows.library().listing)
    return {f"run {name}": what for name, what in known.items()}


COMMANDS = (
    Command("flow", flow, "run|emit|vars|runs …", "Run a VisualFlow workflow, or steer its run", (), _VERBS, _runnable),
)
