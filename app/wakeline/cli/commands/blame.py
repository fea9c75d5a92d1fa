"""wakeline blame"""

from argparse import Namespace

from wakeline.cli.arguments import add_json, add_places
from wakeline.cli.parser import Parser


def add_arguments(parser: Parser) -> None:
    parser.add_argument("place", metavar="PATH[:LINE]", help="a file, with a line or a range such as 10-20")
    add_json(parser)
    add_places(parser)


def run(args: Namespace) -> int:
    from wakeline.cli.actions.blame import print_blame

    print_blame(args)
    return 0
