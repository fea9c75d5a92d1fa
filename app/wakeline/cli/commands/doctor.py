"""wakeline doctor"""

from argparse import Namespace

from wakeline.cli.arguments import add_json, add_model, add_places
from wakeline.cli.parser import Parser


def add_arguments(parser: Parser) -> None:
    add_json(parser)
    add_places(parser)
    add_model(parser)
    parser.add_argument("--trust", action="store_true", help="use the workspace's own settings")
    parser.add_argument("--mend", action="store_true", help="repair what is damaged in the stored sessions")


def run(args: Namespace) -> int:
    from wakeline.cli.actions.doctor import diagnose

    return diagnose(args)
