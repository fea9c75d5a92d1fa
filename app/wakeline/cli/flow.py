"""wakeline flow"""

import asyncio
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from wakeline.cli.launch_options import from_here, launch_of, workspace_of
from wakeline.cli.output import say, say_json, warn
from wakeline.config import environment
from wakeline.config.disk.atomic_write import drafting, write_new
from wakeline.config.environment import expand_user
from wakeline.core.commands import ContinueFlow, RunFlow
from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.fold import replay
from wakeline.core.text import count, one_line, some_of
from wakeline.headless.run import FlowOptions, Job, run_headless
from wakeline.host.checkout import Checkout
from wakeline.host.front_end import FrontEnd
from wakeline.host.host import Host
from wakeline.host.options import Access
from wakeline.host.storage import flow_runs
from wakeline.ledger import inbox
from wakeline.ledger.index import Summary
from wakeline.ledger.store import Store
from wakeline.workflows.catalogue import bundles
from wakeline.workflows.catalogue.library import Library, UntrustedFlowError
from wakeline.workflows.command_line import inputs
from wakeline.workflows.definition.graph import AGENT_INTERFACE
from wakeline.workflows.definition.mermaid import mermaid
from wakeline.workflows.definition.program import Program, as_agent

_STEERING = {
    "pause": (inbox.SteerRun("pause"), "is paused"),
    "resume-run": (inbox.SteerRun("unpause"), "is unpaused"),
    "cancel": (inbox.SteerRun("cancel"), "is cancelled"),
}


def run(args: Namespace) -> int:
    if not getattr(args, "no_state", False):
        args.state_file = args.state_file or environment.variable("FLOW_STATE_FILE")
    if args.verb == "run":
        return _start(args)
    if args.verb in ("check", "show", "pack"):
        program = _to_look_at(args)
        {"check": _check, "show": lambda program, _: say(mermaid(program)), "pack": _pack}[args.verb](program, args)
        return 0
    store = Store.at(args.state_file)
    if args.verb == "runs":
        _list(store, args)
    elif args.verb == "attach":
        flow_runs.attach(store, workspace_of(args), (found := _required(store, args)).id)
        say(flow_runs.run_line(store, found))
    elif args.verb == "resume":
        return _carry_on(args, _required(store, args).id)
    elif args.verb == "emit":
        return _emit(store, args)
    else:
        _steer(store, args)
    return 0


def _path(text: str | None) -> Path | None:
    return expand_user(text).absolute() if text else None


def _to_look_at(args: Namespace) -> Program:
    """Find the flow that `flow run` would. It is not run, so it need not be trusted."""
    checkout = Checkout(workspace_of(args), Store.at(args.state_file), Access())
    asyncio.run(checkout.refresh(None, lambda *warnings: None))
    try:
        return Library(checkout.root, trusted=checkout.trusted, flows_dir=_path(args.flows_dir)).find(
            from_here(args.flow)
        )
    except UntrustedFlowError as error:
        return error.program


def _drive(args: Namespace, options: FlowOptions, session_id: str | None = None) -> int:
    options = replace(options, verbosity=args.verbosity, waits_for_timers=args.wait_until)
    job = Job(None, args.output or "text", getattr(args, "decision", None), flow=options)
    return run_headless(replace(launch_of(args), resume=session_id), job, None)


def _start(args: Namespace) -> int:
    command = RunFlow(
        from_here(args.flow),
        flows_dir=_path(args.flows_dir),
        input_json=inputs.read_json_flags(args.input_json, _path(args.input_file), "input"),
        params=tuple(args.param),
        words=tuple(args.inputs),
    )
    return _drive(args, FlowOptions(command))


def _carry_on(args: Namespace, session_id: str) -> int:
    return _drive(args, FlowOptions(answer=getattr(args, "answer", None)), session_id)


def _named(store: Store, args: Namespace) -> Summary | None:
    """A state file that was asked for by name has one current run, wherever the user is."""
    if args.run in (None, "last"):
        return flow_runs.current(store, workspace_of(args), or_anywhere=bool(args.state_file))
    if not (found := store.find(args.run, workspace_of(args))).flow:
        raise UsageError(f"Session {found.id} is not a flow's run. `wakeline flow runs` lists those.")
    return found


def _required(store: Store, args: Namespace) -> Summary:
    if found := _named(store, args):
        return found
    raise UsageError("No flow has been run in this folder. `wakeline flow runs` lists the runs of others.")


def _list(store: Store, args: Namespace) -> None:
    found, current = flow_runs.runs(store)[: max(args.limit, 0)], flow_runs.current(store, workspace_of(args))
    if args.json:
        say_json(
            [
                {"id": each.id, "flow": each.flow, "status": store.status_of(each), "current": each == current}
                | {name: getattr(each, name) for name in ("workspace", "created", "updated", "awaits")}
                for each in found
            ]
        )
        return
    for each in found:
        say(flow_runs.run_line(store, each) + "  (current)" * (each == current))
    warn(*store.notices, None if found else "No flow has been run.")


def _apply(store: Store, args: Namespace, session_id: str, request: inbox.Request) -> None:
    async def apply() -> None:
        if not await flow_runs.write_to(store, session_id, request):
            launch = launch_of(args)
            host = Host(launch.host_options)
            try:
                await host.open(launch.session_options.for_stored(session_id), FrontEnd())  # This reads the request.
            finally:
                await host.close()

    asyncio.run(apply())


def _steer(store: Store, args: Namespace) -> None:
    found, (request, result) = _required(store, args), _STEERING[args.verb]
    if found.status in ("completed", "cancelled"):
        raise UsageError(f"Run {found.id} is already {found.status}.")
    _apply(store, args, found.id, request)
    if request.action == "pause" and replay(store.read(found.id).records).status != "paused":
        result = "will pause after its current step"
    say(f"Run {found.id} {result}." + " `wakeline flow resume` carries it on." * (request.action != "cancel"))


def _emit(store: Store, args: Namespace) -> int:
    named = _named(store, args)
    flow = replay(store.read(named.id).records).flow if named else None
    payload = inputs.read_json_flags(args.payload_json, _path(args.payload_file), "payload")
    request = flow_runs.event_for(flow, args.name, args.wait_key, args.scope, args.session_id, payload)
    # A literal key has no scope, so it is for one run.
    own = flow_runs.waiting_for(store, request.keys)
    scoped = flow_runs.waiting_for(store, tuple(key for key in request.keys if key.startswith("evt:")))
    meant = args.session_id or (named.id if named else "")
    if not (targets := [each for each in own if each == meant or (each in scoped and not args.run)]):
        waits = f" Run {named.id} waits for {some_of(named.awaits)}." if named and named.awaits else ""
        raise UsageError(f"No run waits for {one_line(args.name or args.wait_key)!r}.{waits}")
    codes = [0]
    for target in targets:
        if asyncio.run(flow_runs.write_to(store, target, request)):
            warn(f"Run {target} has the event, and goes on in the process that has it open.")
        else:
            codes.append(_drive(args, FlowOptions(ContinueFlow()), target))
    return 1 if 1 in codes else max(codes)


def _check(program: Program, _: Namespace) -> None:
    root, is_agent = program.root, AGENT_INTERFACE in program.root.interfaces
    facts = [count(len(root.nodes), "node"), count(len(program.flows) - 1, "subflow"), *["an agent"] * is_agent]
    pins = some_of(program.pins or list(root.entry.defaults if root.entry else ()), 30) or "none by name"
    if is_agent:
        as_agent(program)
    warn(*(f"Warning: {each}" for each in program.warnings))
    say(f"{root.name} is sound: {', '.join(facts)}.\nInputs: {pins}")


def _pack(program: Program, args: Namespace) -> None:
    bundle_id = args.id or program.root.id
    data, name = bundles.pack(program, bundle_id, args.version), f"{bundle_id}@{args.version}.flow"
    path = expand_user(args.out or ".")
    path = path / name if path.is_dir() else path
    if path.suffix != ".flow":
        raise UsageError(f"A bundle's name must end in .flow, and {path} does not.")
    try:
        with drafting(path.resolve()) as draft:
            write_new(draft, data, mode=0o666)
    except OSError as error:
        raise WakelineError(f"Cannot write to {path}: {error.strerror}.") from error
    say(str(path))
