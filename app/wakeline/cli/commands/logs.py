"""wakeline logs"""

from argparse import Namespace

from wakeline.cli.arguments import add_json, add_places
from wakeline.cli.parser import Parser


def add_arguments(parser: Parser) -> None:
    runtime = parser.add_verb("runtime", "every event")
    provider = parser.add_verb("provider", "every model call, with its request as it was sent")
    for verb in (runtime, provider):
        verb.add_argument("session", metavar="ID|NAME|last", nargs="?", default="last")
        add_json(verb)
        add_places(verb)


def run(args: Namespace) -> int:
    from wakeline.cli.actions import logs

    if args.verb == "runtime":
        logs.print_events(args)
    else:
        logs.print_model_calls(args)
    return 0
