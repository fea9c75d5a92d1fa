"""wakeline workflow"""

from argparse import Namespace

from wakeline.cli.arguments import add_gateway, add_json, add_places
from wakeline.cli.parser import Parser


def add_arguments(parser: Parser) -> None:
    install = _add_verb(parser, "install", "install a .flow bundle")
    install.add_argument("file", metavar="PATH")
    install.add_argument("--overwrite", action="store_true", help="replace the same version")

    listing = _add_verb(parser, "list", "the entry points of the bundles")
    listing.add_argument("--interface", metavar="NAME", help="only those that have it, such as abstractcode.agent.v1")
    listing.add_argument("--all", action="store_true", help="older versions too")
    listing.add_argument("--include-deprecated", action="store_true")

    info = _add_verb(parser, "info", "describe a bundle")
    info.add_argument("bundle", metavar="ID[@VERSION]")

    remove = _add_verb(parser, "remove", "remove one version of a bundle, or all")
    remove.add_argument("bundle", metavar="ID[@VERSION]")

    deprecate = _add_verb(parser, "deprecate", "hide a bundle, and keep it from starting")
    deprecate.add_argument("--reason", metavar="TEXT")
    _add_bundle_or_entry_point(deprecate)

    undeprecate = _add_verb(parser, "undeprecate", "take that back")
    _add_bundle_or_entry_point(undeprecate)

    for verb in (install, listing, info, remove, deprecate, undeprecate):
        add_gateway(verb, "that holds the bundles (default: none, so those of this machine)")


def _add_verb(parser: Parser, word: str, summary: str) -> Parser:
    verb = parser.add_verb(word, summary)
    add_json(verb)
    add_places(verb)
    return verb


def _add_bundle_or_entry_point(parser: Parser) -> None:
    parser.add_argument("--flow-id", metavar="ID", help="only that entry point")
    parser.add_argument("bundle", metavar="ID")


def run(args: Namespace) -> int:
    from wakeline.cli.actions.workflow import manage_bundles

    manage_bundles(args)
    return 0
