"""The stored flow runs: which is the current one, and acting on one from outside its session."""

import asyncio
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from wakeline.config.disk.private_files import locked, write_private
from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.flow_state import FlowState
from wakeline.core.json_values import JsonValueError
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.host.display.reports import local_time
from wakeline.ledger import inbox
from wakeline.ledger.index import Summary
from wakeline.ledger.store import Store

SCOPES = ("session", "workflow", "run", "global")
_ATTACHED_FILE = "current-runs.json"
_ANSWER_TIMEOUT_S = 10
_POLL_S = 0.05


def runs(store: Store) -> list[Summary]:
    """Return the stored runs, newest first."""
    return [session for session in store.sessions() if session.flow]


def run_line(store: Store, run: Summary) -> str:
    return f"{run.id}  {local_time(run.updated)}  {store.status_of(run) or '':<11}  {one_line(run.flow, 50)}"


def _attached(store: Store) -> Json:
    """Return the id of each workspace's current run. The one that was attached last comes last."""
    if not store.folder:
        return {}
    try:
        return dict(json.loads((store.folder / _ATTACHED_FILE).read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def attach(store: Store, workspace: Path, session_id: str) -> None:
    """Make a run the workspace's current one. If that cannot be saved, the newest run counts as current."""
    if not store.folder or _attached(store).get(str(workspace)) == session_id:
        return
    with suppress(OSError), locked(store.folder / "state.lock"):
        attached = _attached(store)
        attached.pop(str(workspace), None)  # This moves it to the end.
        attached[str(workspace)] = session_id
        write_private(store.folder / _ATTACHED_FILE, json.dumps(attached).encode())


def current(store: Store, workspace: Path, *, or_anywhere: bool = False) -> Summary | None:
    """Return the run that was last at work or attached in this workspace."""
    runs_by_id = {run.id: run for run in runs(store)}
    attached = _attached(store)
    candidates = [attached.get(str(workspace))]
    candidates += [run.id for run in runs_by_id.values() if run.workspace == str(workspace)]
    if or_anywhere:
        candidates += [*reversed(attached.values()), *runs_by_id]
    for run_id in candidates:
        if isinstance(run_id, str) and run_id in runs_by_id:
            return runs_by_id[run_id]
    return None


def waiting_for(store: Store, keys: tuple[str, ...]) -> list[str]:
    """Return the ids of the sessions that wait for any of these keys."""
    return [session.id for session in store.sessions() if set(session.awaits).intersection(keys)]


def _scope_ids(flow: FlowState | None, session: str) -> dict[str, str]:
    """Return, for each scope that can be addressed, the id that its keys hold."""
    ids = {"global": "global"}
    if flow:
        ids |= {"session": flow.run.session, "workflow": flow.run.flow, "run": flow.run.id}
    if session:
        ids["session"] = session
    return ids


def emit_request(
    flow: FlowState | None, name: str, wait_key: str, scope: str, session: str, payload: Any
) -> inbox.EmitEvent:
    """Return the request that emits an event, by its name or else by the key of a wait."""
    from wakeline.workflows.execution.driver import make_event
    from wakeline.workflows.interpreter.needs import event_key

    if bool(name) == bool(wait_key):
        raise UsageError("Give one of --name and --wait-key.")
    if scope not in SCOPES:
        raise UsageError(f"--scope must be one of {', '.join(SCOPES)}.")
    ids = _scope_ids(flow, session)
    if name and scope not in ids:
        raise UsageError("There is no current run here. Name one, or give --session-id or --scope global.")
    if wait_key:
        keys = [wait_key]
    else:
        keys = [event_key(scope, ids[scope], name), event_key(scope, ids[scope], "*")]
        keys.append(name)  # A wait_event node takes its key literally, and whoever emits that word means it.
    match wait_key.split(":", 3):
        case ["evt", scope_in_key, _, name_in_key]:
            scope = scope_in_key
            name = name_in_key
    event_id = os.urandom(8).hex()
    session_id = ids.get("session", "")
    emitter = {"source": "user"}
    try:
        event = make_event(event_id, name=name, scope=scope, session=session_id, payload=payload, emitter=emitter)
    except JsonValueError as error:
        raise UsageError(f"The payload cannot be used. {error}") from None
    return inbox.EmitEvent(event, tuple(keys))


async def send_request(store: Store, session_id: str, request: inbox.Request) -> bool:
    """Send a request, and tell whether the process that holds the session has acted on it.

    If no process holds the session, the request waits for one to open it.
    """
    name = f"{time.time_ns()}-{os.getpid()}"
    path = await asyncio.to_thread(inbox.send, store.folder_of(session_id), name, request)
    deadline = time.monotonic() + _ANSWER_TIMEOUT_S
    while await asyncio.to_thread(lambda: path.exists() and store.in_use(session_id)):
        if time.monotonic() > deadline:
            await asyncio.to_thread(path.unlink, missing_ok=True)
            raise WakelineError(f"The process that has run {session_id} open does not answer. Act on it there.")
        await asyncio.sleep(_POLL_S)
    return not await asyncio.to_thread(path.exists)
