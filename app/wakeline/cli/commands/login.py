"""wakeline login"""

from argparse import Namespace

from wakeline.cli.parser import Parser


def add_arguments(parser: Parser) -> None:
    parser.add_argument("account", choices=["chatgpt"])


def run(args: Namespace) -> int:
    from wakeline.cli.actions.login import sign_in

    sign_in()
    return 0
