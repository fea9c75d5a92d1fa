"""wakeline completion, and answering the shell when Tab is pressed."""

import os
import re
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from contextlib import suppress

import argcomplete
from argcomplete.completers import DirectoriesCompleter, FilesCompleter

from wakeline.cli.arguments import SUBCOMMANDS, main_parser
from wakeline.cli.subcommands import subcommand_parser
from wakeline.config.config import read_unchecked_field
from wakeline.config.models.providers import PROVIDERS
from wakeline.core.errors import WakelineError
from wakeline.core.values import BUILT_IN_AGENTS


def run(args: Namespace) -> int:
    print(argcomplete.shellcode(["wakeline"], use_defaults=False, shell=args.shell))
    return 0


def complete() -> None:
    """Ends the process."""
    line = os.environ.get("COMP_LINE", "")[: int(os.environ.get("COMP_POINT", 0))]
    named = re.match(r"\s*\S+\s+(\w+)\s", line)
    if named and named[1] in SUBCOMMANDS:
        parser = ArgumentParser(add_help=False)
        parser.add_subparsers().add_parser(named[1], parents=[subcommand_parser(named[1])], add_help=False)
    else:
        parser = main_parser()
    _teach(parser)
    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=_offering(tuple))  # type: ignore[arg-type]


def _offering(find: Callable[[], Iterable[str]]) -> Callable[..., list[str]]:
    def completer(**_: object) -> list[str]:
        with suppress(WakelineError, OSError):
            return list(find())
        return []

    return completer


def _sessions() -> list[str]:
    from wakeline.ledger.store import Store

    here = os.path.realpath(".")
    return ["last", *(each.name or each.id for each in Store.at().sessions() if each.workspace == here)]


def _names_in(field: str) -> list[str]:
    entries = read_unchecked_field(field)
    return list(entries) if isinstance(entries, dict) else []


def _completer(action: Action) -> Callable[..., object] | None:
    shape = str(action.metavar)
    known: dict[str, Callable[[], Iterable[str]]] = {
        "text": lambda: SUBCOMMANDS,
        "provider": lambda: [*PROVIDERS, *_names_in("providers")],
        "agent": lambda: BUILT_IN_AGENTS,
        "executor": lambda: [*_names_in("mcpServers"), "off"],
        "ID|NAME|last": _sessions,
        "SERVER": lambda: _names_in("mcpServers"),
    }
    if find := known.get(action.dest) or known.get(shape):
        return _offering(find)
    if re.fullmatch(r"[a-z]+(\|[a-z]+)+", shape):
        return _offering(lambda: shape.split("|"))
    return {"DIR": DirectoriesCompleter(), "PATH": FilesCompleter(), "FLOW": FilesCompleter()}.get(shape)


def _teach(parser: ArgumentParser) -> None:
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for child in action.choices.values():
                _teach(child)
        elif completer := _completer(action):
            vars(action)["completer"] = completer
