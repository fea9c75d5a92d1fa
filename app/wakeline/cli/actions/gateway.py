"""Starting or following a run on a gateway."""

import asyncio
import sys
from argparse import Namespace

from wakeline.cli.launch_options import launch_of
from wakeline.cli.output import say, say_json, warn
from wakeline.config.config import load_config
from wakeline.config.environment import expand_user
from wakeline.config.gateway import Gateway, given_gateway, own_gateway
from wakeline.core.errors import UsageError
from wakeline.core.values import Json
from wakeline.headless.remote import RunFollower
from wakeline.host.network.remote_runs import RemoteRuns
from wakeline.workflows.catalogue.gateway_client import ask_gateway
from wakeline.workflows.command_line import inputs

_AGENT_INPUTS = ("provider", "model", "max_iterations", "max_in_tokens")  # These inputs resemble our own flags.
_LONGEST_POLL_S = 3600
_ADVICE = "A run has the gateway's folder and modes, which are flags of `wakeline serve`. "


def start(args: Namespace) -> int:
    gateway = _choose_gateway(args)
    run_id = str(asyncio.run(ask_gateway(gateway, "POST", "runs/start", json=_start_request(args))).get("run_id"))
    say(f"run_id={run_id}")
    sys.stdout.flush()
    if args.no_follow:
        return 0
    return _follow(RunFollower(gateway, run_id, args.poll_s))


def attach(args: Namespace) -> int:
    gateway = _choose_gateway(args)
    if args.no_follow:
        say_json(asyncio.run(RemoteRuns(gateway).summary(args.run)))
        return 0
    return _follow(RunFollower(gateway, args.run, args.poll_s, decision=args.decision, answer=args.answer))


def _choose_gateway(args: Namespace) -> Gateway:
    launch = launch_of(args)
    if not 0 < args.poll_s <= _LONGEST_POLL_S:
        raise UsageError(f"--poll-s must be over 0, and at most {_LONGEST_POLL_S}.")
    if gateway := given_gateway(launch.gateway_url, launch.gateway_token):
        return gateway
    return own_gateway(load_config().fields.port, launch.gateway_token)


def _start_request(args: Namespace) -> Json:
    input_file = args.input_file and expand_user(args.input_file)
    input_json = inputs.read_json_flags(args.input_json, input_file, "input")
    if args.workspace:
        raise UsageError(f"--workspace does not apply here. {_ADVICE}".strip())
    body: Json = {
        "flow_id": args.flow,
        "input_data": inputs.gather_input(
            input_json, params=args.param, words=args.inputs, pins=_AGENT_INPUTS, advice=_ADVICE
        ),
    }
    if args.bundle_id:
        body["bundle_id"] = args.bundle_id
    if args.session_id:
        body["session_id"] = args.session_id
    return body


def _follow(follower: RunFollower) -> int:
    try:
        return asyncio.run(follower.follow())
    except KeyboardInterrupt:
        warn(f"The run goes on. To follow it again: wakeline gateway attach {follower.run_id}")
        raise
