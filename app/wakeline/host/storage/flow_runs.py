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
_PATIENCE_S = 10


def runs(store: Store) -> list[Summary]:
    """Newest first."""
    return [each for each in store.sessions() if each.flow]


def run_line(store: Store, run: Summary) -> str:
    return f"{run.id}  {local_time(run.updated)}  {store.status_of(run) or '':<11}  {one_line(run.flow, 50)}"


def _attached(store: Store) -> Json:
    """A run's id for each workspace, the latest last."""
    with suppress(OSError, TypeError, ValueError):
        return dict(json.loads((store.folder / "current-runs.json").read_bytes())) if store.folder else {}
    return {}


def attach(store: Store, workspace: Path, session_id: str) -> None:
    if store.folder and _attached(store).get(str(workspace)) != session_id:
        with suppress(OSError), locked(store.folder / "state.lock"):  # Without it, the newest run is the current one.
            others = {place: run for place, run in _attached(store).items() if place != str(workspace)}
            write_private(
                store.folder / "current-runs.json", json.dumps(others | {str(workspace): session_id}).encode()
            )


def current(store: Store, workspace: Path, *, or_anywhere: bool = False) -> Summary | None:
    """The one that was last at work or attached in this workspace."""
    known, attached = {each.id: each for each in runs(store)}, _attached(store)
    here = (each.id for each in known.values() if each.workspace == str(workspace))
    choices = attached.get(str(workspace)), *here, *([*reversed(attached.values()), *known] if or_anywhere else ())
    return next((known[each] for each in choices if isinstance(each, str) and each in known), None)


def waiting_for(store: Store, keys: tuple[str, ...]) -> list[str]:
    return [each.id for each in store.sessions() if set(each.awaits).intersection(keys)]


def event_for(
    flow: FlowState | None, name: str, wait_key: str, scope: str, session: str, payload: Any
) -> inbox.EmitEvent:
    """Return the request that emits an event, by its name or else by the key of a wait."""
    from wakeline.workflows.execution.driver import make_event
    from wakeline.workflows.interpreter.needs import event_key

    if bool(name) == bool(wait_key):
        raise UsageError("Give one of --name and --wait-key.")
    if scope not in SCOPES:
        raise UsageError(f"--scope must be one of {', '.join(SCOPES)}.")
    ids = {"session": flow.run.session, "workflow": flow.run.flow, "run": flow.run.id} if flow else {}
    ids |= {"global": "global"} | ({"session": session} if session else {})
    if name and scope not in ids:
        raise UsageError("There is no current run here. Name one, or give --session-id or --scope global.")
    # A wait_event node takes its key literally, and whoever emits that word means it.
    keys = [wait_key] if wait_key else [*(event_key(scope, ids[scope], each) for each in (name, "*")), name]
    if wait_key.startswith("evt:") and wait_key.count(":") > 2:
        _, scope, _, name = wait_key.split(":", 3)
    try:
        event = make_event(os.urandom(8).hex(), name, scope, ids.get("session", ""), payload, {"source": "user"})
    except JsonValueError as error:
        raise UsageError(f"The payload cannot be used. {error}") from None
    return inbox.EmitEvent(event, tuple(keys))


async def write_to(store: Store, session_id: str, request: inbox.Request) -> bool:
    """Send a request, and tell whether the process that holds the session has acted on it.

    If no process holds the session, the request waits for one to open it.
    """
    name = f"{time.time_ns()}-{os.getpid()}"
    path = await asyncio.to_thread(inbox.send, store.folder_of(session_id), name, request)
    deadline = time.monotonic() + _PATIENCE_S
    while await asyncio.to_thread(lambda: path.exists() and store.in_use(session_id)):
        if time.monotonic() > deadline:
            await asyncio.to_thread(path.unlink, missing_ok=True)
            raise WakelineError(f"The process that has run {session_id} open does not answer. Act on it there.")
        await asyncio.sleep(0.05)
    return not await asyncio.to_thread(path.exists)
