"""The list of subcommands, and running the one that was asked for."""

import sys
from argparse import Namespace
from importlib import import_module
from typing import NamedTuple, Protocol, cast

from wakeline.cli.parser import Parser, as_sentence
from wakeline.core.errors import UsageError


class Subcommand(NamedTuple):
    module: str  # in `cli/commands`
    summary: str


SUBCOMMANDS = {
    "sessions": Subcommand("sessions", "list, search, show, resume, export, import, rename, delete or prune sessions"),
    "logs": Subcommand("logs", "a session's events, or its requests exactly as sent"),
    "replay": Subcommand("replay", "send a recorded request again, to the same model or another"),
    "usage": Subcommand("usage", "tokens and cost across sessions, by day, project and model"),
    "blame": Subcommand("blame", "the session, request and model that wrote each line of a file"),
    "models": Subcommand("models", "list the models that can be used here, or check one"),
    "rules": Subcommand("rules", "list the rules, or try a call against them"),
    "flow": Subcommand("flow", "run, steer, check, draw or pack VisualFlow workflows"),
    "workflow": Subcommand("workflow", "install, list or remove workflow bundles, here or on a gateway"),
    "serve": Subcommand("serve", "the gateway and the web app"),
    "gateway": Subcommand("gateway", "start or follow a run on a gateway"),
    "mcp": Subcommand("mcp", "add, list or remove MCP servers, or serve this workspace's tools"),
    "login": Subcommand("login", "sign in with a ChatGPT subscription"),
    "logout": Subcommand("logout", "forget that sign-in"),
    "completion": Subcommand("completion", "print the script that makes Tab complete in your shell"),
    "doctor": Subcommand("doctor", "what is wrong, and how to mend it"),
    "schema": Subcommand("schema", "print the JSON Schema of config.json, for your editor"),
    "import": Subcommand("import_settings", "bring over settings from abstract and AbstractCode"),
}


class CommandModule(Protocol):
    def add_arguments(self, parser: Parser) -> None:
        """Declare the command's verbs and flags."""

    def run(self, args: Namespace) -> int:
        """Carry out the command, and return the exit code."""


def subcommand_parser(name: str) -> Parser:
    parser = Parser(prog=f"wakeline {name}", description=as_sentence(SUBCOMMANDS[name].summary))
    _load(name).add_arguments(parser)
    return parser


def run_subcommand(name: str, words: list[str], leading_flags: list[str]) -> int:
    """Run a subcommand. `words` came after its name on the command line, and `leading_flags` before it."""
    parser = subcommand_parser(name)
    args = parser.parse_subcommand(words, leading_flags)
    if parser.needs_verb and args.verb is None:
        parser.print_help(sys.stderr)
        return UsageError.exit_code
    return _load(name).run(args)


def _load(name: str) -> CommandModule:
    return cast(CommandModule, import_module(f"wakeline.cli.commands.{SUBCOMMANDS[name].module}"))
