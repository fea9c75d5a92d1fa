"""wakeline models"""

from argparse import Namespace

from wakeline.cli.arguments import add_json, add_model, add_places
from wakeline.cli.parser import Parser


def add_arguments(parser: Parser) -> None:
    add_json(parser)
    add_places(parser)
    add_model(parser)
    parser.add_argument("--trust", action="store_true", help="use the workspace's own settings")


def run(args: Namespace) -> int:
    from wakeline.cli.actions.models import list_models

    list_models(args)
    return 0
