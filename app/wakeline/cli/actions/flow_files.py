"""Checking, drawing and packing a flow, without running it."""

import asyncio
from argparse import Namespace

from wakeline.cli.launch_options import absolute_flow_reference, optional_path, workspace_of
from wakeline.cli.output import say, warn
from wakeline.config.disk.atomic_write import drafting, write_new
from wakeline.config.environment import expand_user
from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.text import count, some_of
from wakeline.host.options import Access
from wakeline.host.workspace.checkout import Checkout
from wakeline.ledger.store import Store
from wakeline.workflows.catalogue import bundles
from wakeline.workflows.catalogue.library import Library, UntrustedFlowError
from wakeline.workflows.definition.graph import AGENT_INTERFACE
from wakeline.workflows.definition.mermaid import mermaid
from wakeline.workflows.definition.program import Program, as_agent

_MOST_INPUTS_NAMED = 30


def check(args: Namespace) -> None:
    program = _load(args)
    root = program.root
    facts = [count(len(root.nodes), "node"), count(len(program.flows) - 1, "subflow")]
    if AGENT_INTERFACE in root.interfaces:
        as_agent(program)  # This refuses a flow that does not have what an agent needs.
        facts.append("an agent")
    defaults = root.entry.defaults if root.entry else {}
    inputs = some_of(program.pins or list(defaults), _MOST_INPUTS_NAMED) or "none by name"
    warn(*(f"Warning: {warning}" for warning in program.warnings))
    say(f"{root.name} is sound: {', '.join(facts)}.\nInputs: {inputs}")


def show(args: Namespace) -> None:
    say(mermaid(_load(args)))


def pack(args: Namespace) -> None:
    program = _load(args)
    bundle_id = args.id or program.root.id
    data = bundles.pack(program, bundle_id, args.version)
    path = expand_user(args.out or ".")
    if path.is_dir():
        path /= f"{bundle_id}@{args.version}.flow"
    if path.suffix != ".flow":
        raise UsageError(f"A bundle's name must end in .flow, and {path} does not.")
    try:
        with drafting(path.resolve()) as draft:
            write_new(draft, data, mode=0o666)
    except OSError as error:
        raise WakelineError(f"Cannot write to {path}: {error.strerror}.") from error
    say(str(path))


def _load(args: Namespace) -> Program:
    """Find the flow that `flow run` would. It is not run, so it need not be trusted."""
    checkout = Checkout(workspace_of(args), Store.at(args.state_file), Access())
    asyncio.run(checkout.refresh(None, lambda *warnings: None))
    try:
        library = Library(checkout.root, trusted=checkout.trusted, flows_dir=optional_path(args.flows_dir))
        return library.find(absolute_flow_reference(args.flow))
    except UntrustedFlowError as error:
        return error.program
