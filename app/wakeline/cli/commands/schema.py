"""wakeline schema"""

from argparse import Namespace

from wakeline.cli.arguments import add_json, add_model, add_places
from wakeline.cli.parser import Parser


def add_arguments(parser: Parser) -> None:
    """Accept the flags of `wakeline models`. None of them changes the schema."""
    add_json(parser)
    add_places(parser)
    add_model(parser)
    parser.add_argument("--trust", action="store_true", help="use the workspace's own settings")


def run(args: Namespace) -> int:
    from wakeline.config.schema.json_schema import config_schema_text

    print(config_schema_text(), end="")
    return 0
