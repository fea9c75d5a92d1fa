"""wakeline logout"""

from argparse import Namespace

from wakeline.cli.output import say
from wakeline.cli.parser import Parser


def add_arguments(parser: Parser) -> None:
    parser.add_argument("account", choices=["chatgpt"], nargs="?")


def run(args: Namespace) -> int:
    from wakeline.host.models.accounts import sign_out

    say(sign_out())
    return 0
