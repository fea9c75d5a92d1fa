"""wakeline gateway"""

import asyncio
import sys
from argparse import Namespace

from wakeline.cli.launch_options import launch_of
from wakeline.cli.output import say, say_json, warn
from wakeline.config.config import load_config
from wakeline.config.environment import expand_user
from wakeline.config.gateway import Gateway, given_gateway, own_gateway
from wakeline.core.errors import UsageError
from wakeline.headless.remote import Follower
from wakeline.host.network.remote_runs import RemoteRuns
from wakeline.workflows.catalogue.gateway_client import ask_gateway
from wakeline.workflows.command_line import inputs

_AGENTS_PINS = ("provider", "model", "max_iterations", "max_in_tokens")  # those that resemble our flags
_ADVICE = "A run has the gateway's folder and modes, which are flags of `wakeline serve`. "


def run(args: Namespace) -> int:
    launch = launch_of(args)
    if not 0 < args.poll_s <= 3600:
        raise UsageError("--poll-s must be over 0, and at most 3600.")
    gateway = given_gateway(launch.gateway_url, launch.gateway_token)
    gateway = gateway or own_gateway(load_config().fields.port, launch.gateway_token)
    run_id = args.run if args.verb == "attach" else _start(gateway, args)
    if args.no_follow:
        if args.verb == "attach":
            say_json(asyncio.run(RemoteRuns(gateway).summary(run_id)))
        return 0
    decision = getattr(args, "decision", None)
    first = decision == "approve" if decision else getattr(args, "answer", None)
    try:
        return asyncio.run(Follower(gateway, run_id, args.poll_s, first).follow())
    except KeyboardInterrupt:
        warn(f"The run goes on. To follow it again: wakeline gateway attach {run_id}")
        raise


def _start(gateway: Gateway, args: Namespace) -> str:
    whole = inputs.read_json_flags(args.input_json, args.input_file and expand_user(args.input_file), "input")
    if args.workspace:
        raise UsageError(f"--workspace does not apply here. {_ADVICE}".strip())
    body = {
        "flow_id": args.flow,
        "input_data": inputs.gather_input(whole, args.param, args.inputs, _AGENTS_PINS, _ADVICE),
    }
    body |= {name: value for name in ("bundle_id", "session_id") if (value := getattr(args, name))}
    run_id = str(asyncio.run(ask_gateway(gateway, "POST", "runs/start", json=body)).get("run_id"))
    say(f"run_id={run_id}")
    sys.stdout.flush()
    return run_id
