"""wakeline rules"""

from argparse import Namespace

from wakeline.cli.arguments import add_access, add_json, add_places
from wakeline.cli.parser import Parser


def add_arguments(parser: Parser) -> None:
    listing = parser.add_verb("list", "the rules that apply in this workspace")
    add_places(listing)
    add_access(listing)

    check = parser.add_verb("check", "say what would happen to a call, without running it")
    add_json(check)
    add_places(check)
    check.add_argument("tool", metavar="TOOL")
    check.add_argument("arguments", metavar="JSON", help='such as \'{"command": "git push"}\'')
    add_access(check)


def run(args: Namespace) -> int:
    from wakeline.cli.actions import rules

    if args.verb == "list":
        rules.print_rules(args)
    else:
        rules.check_call(args)
    return 0
