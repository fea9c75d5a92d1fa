"""wakeline gateway"""

from argparse import Namespace

from wakeline.cli.arguments import ABOUT_INPUTS, add_decision_or_answer, add_gateway, add_inputs, add_places
from wakeline.cli.parser import ExtraWords, Parser


def add_arguments(parser: Parser) -> None:
    start = parser.add_verb("run", f"start a run and follow it; {ABOUT_INPUTS}", ExtraWords.INPUTS)
    add_places(start)
    start.add_argument("flow", metavar="[BUNDLE:]FLOW", help="such as react, with prompt=TEXT")
    start.add_argument("--bundle-id", metavar="ID")
    start.add_argument("--session-id", metavar="ID", help="the conversation to go on with")
    add_inputs(start)

    attach = parser.add_verb("attach", "follow a run, and answer what it asks")
    add_places(attach)
    attach.add_argument("run", metavar="RUN_ID")
    add_decision_or_answer(attach)

    for verb in (start, attach):
        verb.add_argument("--no-follow", action="store_true", help="only say which run it is, or how it stands")
        verb.add_argument("--poll-s", metavar="SECONDS", type=float, default=0.25, help="default: 0.25")
        add_gateway(verb, "(default: the one on this machine)")


def run(args: Namespace) -> int:
    from wakeline.cli.actions import gateway

    if args.verb == "run":
        return gateway.start(args)
    return gateway.attach(args)
