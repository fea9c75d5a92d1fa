"""wakeline replay"""

from argparse import Namespace

from wakeline.cli.arguments import add_json, add_places
from wakeline.cli.parser import Parser


def add_arguments(parser: Parser) -> None:
    parser.add_argument("session", metavar="ID|NAME|last", nargs="?", default="last")
    parser.add_argument(
        "--call", metavar="N", type=int, help="as `logs provider` numbers them (default: the conversation's latest)"
    )
    parser.add_argument(
        "--model",
        dest="models",
        metavar="[PROVIDER/]MODEL",
        action="append",
        help="the model to try (default: the request's own); may be repeated",
    )
    parser.add_argument("--base-url", metavar="URL", help="its server's address, if today's settings give another")
    parser.add_argument("--request", metavar="FILE", help="send this edited request in its place")
    parser.add_argument("--draft", action="store_true", help="print the request to edit, and send nothing")
    parser.add_argument("--trust", action="store_true", help="use the workspace's own settings without asking")
    add_json(parser)
    add_places(parser)


def run(args: Namespace) -> int:
    from wakeline.cli.actions.replay import replay

    return replay(args)
