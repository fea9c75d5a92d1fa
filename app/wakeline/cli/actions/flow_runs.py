"""Starting, listing, steering and resuming the runs of flows."""

import asyncio
from argparse import Namespace
from dataclasses import replace

from wakeline.cli.launch_options import absolute_flow_reference, launch_of, optional_path, workspace_of
from wakeline.cli.output import say, say_json, warn
from wakeline.core.commands import ContinueFlow, RunFlow
from wakeline.core.errors import UsageError
from wakeline.core.fold import replay
from wakeline.core.text import one_line, some_of
from wakeline.core.values import Json
from wakeline.headless.run import EXIT_CODES, Decision, FlowOptions, Job, run_headless
from wakeline.host.front_end import FrontEnd
from wakeline.host.host import Host
from wakeline.host.storage import flow_runs
from wakeline.ledger import inbox
from wakeline.ledger.index import Summary
from wakeline.ledger.store import Store
from wakeline.workflows.command_line import inputs

_STEERING = {
    "pause": (inbox.SteerRun("pause"), "is paused"),
    "resume-run": (inbox.SteerRun("unpause"), "is unpaused"),
    "cancel": (inbox.SteerRun("cancel"), "is cancelled"),
}


def start(args: Namespace) -> int:
    command = RunFlow(
        absolute_flow_reference(args.flow),
        flows_dir=optional_path(args.flows_dir),
        input_json=inputs.read_json_flags(args.input_json, optional_path(args.input_file), "input"),
        params=tuple(args.param),
        words=tuple(args.inputs),
    )
    return _drive(args, FlowOptions(command))


def resume(args: Namespace) -> int:
    run = _require_run(Store.at(args.state_file), args)
    return _drive(args, FlowOptions(answer=args.answer), session_id=run.id, decision=args.decision)


def attach(args: Namespace) -> None:
    store = Store.at(args.state_file)
    workspace = workspace_of(args)
    run = _require_run(store, args)
    flow_runs.attach(store, workspace, run.id)
    say(flow_runs.run_line(store, run))


def list_runs(args: Namespace) -> None:
    store = Store.at(args.state_file)
    runs = flow_runs.runs(store)[: max(args.limit, 0)]
    current = flow_runs.current(store, workspace_of(args))
    if args.json:
        say_json([_run_fields(store, run, current) for run in runs])
        return
    for run in runs:
        line = flow_runs.run_line(store, run)
        say(f"{line}  (current)" if run == current else line)
    warn(*store.notices)
    if not runs:
        warn("No flow has been run.")


def _run_fields(store: Store, run: Summary, current: Summary | None) -> Json:
    return {
        "id": run.id,
        "flow": run.flow,
        "status": store.status_of(run),
        "current": run == current,
        "workspace": run.workspace,
        "created": run.created,
        "updated": run.updated,
        "awaits": run.awaits,
    }


def steer(args: Namespace) -> None:
    """Pause, unpause or cancel a run."""
    store = Store.at(args.state_file)
    run = _require_run(store, args)
    request, result = _STEERING[args.verb]
    if run.status in ("completed", "cancelled"):
        raise UsageError(f"Run {run.id} is already {run.status}.")
    asyncio.run(_apply(store, args, run.id, request))
    if request.action == "pause" and replay(store.read(run.id).records).status != "paused":
        result = "will pause after its current step"
    if request.action == "cancel":
        say(f"Run {run.id} {result}.")
    else:
        say(f"Run {run.id} {result}. `wakeline flow resume` carries it on.")


async def _apply(store: Store, args: Namespace, session_id: str, request: inbox.Request) -> None:
    """Have the process that holds the session act on the request. If there is none, do so in this one."""
    if await flow_runs.send_request(store, session_id, request):
        return
    launch = launch_of(args)
    host = Host(launch.host_options)
    try:
        await host.open(launch.session_options.for_stored(session_id), FrontEnd())  # This reads the request.
    finally:
        await host.close()


def emit(args: Namespace) -> int:
    store = Store.at(args.state_file)
    run = _find_run(store, args)
    flow = replay(store.read(run.id).records).flow if run else None
    payload = inputs.read_json_flags(args.payload_json, optional_path(args.payload_file), "payload")
    request = flow_runs.emit_request(
        flow, name=args.name, wait_key=args.wait_key, scope=args.scope, session=args.session_id, payload=payload
    )
    targets = _runs_to_wake(store, args, run, request)
    if not targets:
        waits = f" Run {run.id} waits for {some_of(run.awaits)}." if run and run.awaits else ""
        raise UsageError(f"No run waits for {one_line(args.name or args.wait_key)!r}.{waits}")
    exit_codes = []
    for target in targets:
        if asyncio.run(flow_runs.send_request(store, target, request)):
            warn(f"Run {target} has the event, and goes on in the process that has it open.")
        else:
            exit_codes.append(_drive(args, FlowOptions(ContinueFlow()), session_id=target))
    if EXIT_CODES["failed"] in exit_codes:
        return EXIT_CODES["failed"]
    return max(exit_codes, default=0)


def _runs_to_wake(store: Store, args: Namespace, run: Summary | None, request: inbox.EmitEvent) -> list[str]:
    """Return the ids of the runs that get the event. A literal key has no scope, so it is for one run."""
    waiting = flow_runs.waiting_for(store, request.keys)
    waiting_in_scope = flow_runs.waiting_for(store, tuple(key for key in request.keys if key.startswith("evt:")))
    addressed = args.session_id or (run.id if run else "")
    if args.run:
        return [run_id for run_id in waiting if run_id == addressed]
    return [run_id for run_id in waiting if run_id == addressed or run_id in waiting_in_scope]


def _drive(
    args: Namespace, options: FlowOptions, *, session_id: str | None = None, decision: Decision | None = None
) -> int:
    """Run a flow in this process until it ends or waits, and return the exit code."""
    options = replace(options, verbosity=args.verbosity, waits_for_timers=args.wait_until)
    job = Job(prompt=None, output=args.output or "text", decision=decision, flow=options)
    return run_headless(replace(launch_of(args), resume=session_id), job, worker=None)


def _find_run(store: Store, args: Namespace) -> Summary | None:
    """Return the run that the arguments name, or else the current one."""
    if args.run in (None, "last"):
        # A state file that was asked for by name has one current run, wherever the user is.
        return flow_runs.current(store, workspace_of(args), or_anywhere=bool(args.state_file))
    session = store.find(args.run, workspace_of(args))
    if not session.flow:
        raise UsageError(f"Session {session.id} is not a flow's run. `wakeline flow runs` lists those.")
    return session


def _require_run(store: Store, args: Namespace) -> Summary:
    if run := _find_run(store, args):
        return run
    raise UsageError("No flow has been run in this folder. `wakeline flow runs` lists the runs of others.")
