"""wakeline mcp"""

from argparse import SUPPRESS, Namespace

from wakeline.cli.arguments import add_json, add_listening, add_places
from wakeline.cli.parser import ExtraWords, Parser

_USUAL_PORT = 4478


def add_arguments(parser: Parser) -> None:
    add = parser.add_verb("add", "add a server: NAME URL, or NAME stdio -- COMMAND…", ExtraWords.AFTER_DASHES)
    add_places(add)
    add.add_argument("name", metavar="NAME")
    add.add_argument("target", metavar="URL|stdio", nargs="?")
    add.add_argument("more", nargs="*", help=SUPPRESS)  # They are accepted so that our error can say where -- goes.
    add.add_argument("--header", metavar="K=V", action="append", default=[], help="for a URL; may be repeated")
    add.add_argument("--env", metavar="K=V", action="append", default=[], help="for a command; may be repeated")
    add.add_argument("--cwd", metavar="DIR", help="where the command runs (default: the workspace)")

    parser.set_defaults(name=None, tool=None)  # These are for the verbs that take no server, or no tool.
    listing = parser.add_verb("list", "start each server, and say how it stands")
    add_json(listing)
    add_places(listing)
    _add_trust(listing)

    sync = parser.add_verb("sync", "the same for one or all; exits 1 if any fails")
    add_json(sync)
    add_places(sync)
    sync.add_argument("name", metavar="SERVER", nargs="?")
    _add_trust(sync)

    _add_server_verb(parser, "remove", "take a server out of your config")
    _add_server_verb(parser, "tools", "list a server's tools, with what each costs in tokens")
    _add_server_verb(parser, "log", "start a server, and show what it logs")
    enable = _add_server_verb(parser, "enable", "switch a server or one of its tools on")
    enable.add_argument("tool", metavar="TOOL", nargs="?")
    disable = _add_server_verb(parser, "disable", "switch a server or one of its tools off")
    disable.add_argument("tool", metavar="TOOL", nargs="?")
    _add_server_verb(parser, "login", "sign in to a server with OAuth")
    _add_server_verb(parser, "logout", "forget a server's tokens")

    serve = parser.add_verb("serve", "offer this workspace's file and command tools, on standard input and output")
    add_places(serve)
    serve.add_argument("--http", action="store_true", help="over HTTP instead, to whoever has its token")
    add_listening(serve, usual_port=str(_USUAL_PORT))
    serve.add_argument("--sandbox", action="store_const", const="on", help="confine the commands")
    _add_trust(serve)


def _add_server_verb(parser: Parser, word: str, summary: str) -> Parser:
    verb = parser.add_verb(word, summary)
    add_places(verb)
    verb.add_argument("name", metavar="SERVER")
    _add_trust(verb)
    return verb


def _add_trust(parser: Parser) -> None:
    parser.add_argument("--trust", action="store_true", help="use the workspace's own settings and servers")


def run(args: Namespace) -> int:
    if args.verb == "serve":
        from wakeline.cli.actions.executor import serve_tools

        serve_tools(args, _USUAL_PORT)
        return 0

    from wakeline.cli.actions import mcp

    if args.verb == "add":
        mcp.add_server(args)
        return 0
    return mcp.run_as_slash_command(args)
