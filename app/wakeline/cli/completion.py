"""Answering the shell when Tab is pressed."""

import os
import re
from argparse import Action, ArgumentParser
from collections.abc import Callable, Iterable

import argcomplete
from argcomplete.completers import DirectoriesCompleter, FilesCompleter

from wakeline.cli.arguments import main_parser
from wakeline.cli.subcommands import SUBCOMMANDS, subcommand_parser
from wakeline.config.config import read_unchecked_field
from wakeline.config.models.providers import PROVIDERS
from wakeline.core.errors import WakelineError
from wakeline.core.values import BUILT_IN_AGENTS

_Completer = Callable[..., object]

_SECOND_WORD = re.compile(r"\s*\S+\s+(\w+)\s")
_CHOICES = re.compile(r"[a-z]+(\|[a-z]+)+")  # a metavar such as auto|on|off


def complete() -> None:
    """Give the shell its completions, and end the process."""
    cursor = int(os.environ.get("COMP_POINT", 0))
    parser = _parser_for(os.environ.get("COMP_LINE", "")[:cursor])
    _attach_completers(parser)
    offer_nothing = _offer(list)
    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=offer_nothing)  # type: ignore[arg-type]


def _parser_for(line: str) -> ArgumentParser:
    second_word = _SECOND_WORD.match(line)
    if not second_word or second_word[1] not in SUBCOMMANDS:
        return main_parser()
    # argcomplete parses the whole line, so the subcommand's parser needs one above it that takes its name.
    name = second_word[1]
    parser = ArgumentParser(add_help=False)
    parser.add_subparsers().add_parser(name, parents=[subcommand_parser(name)], add_help=False)
    return parser


def _attach_completers(parser: ArgumentParser) -> None:
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for verb_parser in action.choices.values():
                _attach_completers(verb_parser)
        elif completer := _completer_by_name(action) or _completer_by_metavar(action):
            action.completer = completer  # type: ignore[attr-defined]


def _completer_by_name(action: Action) -> _Completer | None:
    match action.dest:
        case "text":  # The first word may be a subcommand.
            return _offer(lambda: SUBCOMMANDS)
        case "provider":
            return _offer(lambda: [*PROVIDERS, *_names_in_config("providers")])
        case "agent":
            return _offer(lambda: BUILT_IN_AGENTS)
        case "executor":
            return _offer(lambda: [*_names_in_config("mcpServers"), "off"])
    return None


def _completer_by_metavar(action: Action) -> _Completer | None:
    match action.metavar:
        case "ID|NAME|last":
            return _offer(_sessions_here)
        case "SERVER":
            return _offer(lambda: _names_in_config("mcpServers"))
        case "DIR":
            return DirectoriesCompleter()
        case "PATH" | "FLOW":
            return FilesCompleter()
        case str(choices) if _CHOICES.fullmatch(choices):
            return _offer(lambda: choices.split("|"))
    return None


def _offer(find_words: Callable[[], Iterable[str]]) -> _Completer:
    """Return a completer that offers those words, or none if they cannot be read."""

    def completer(**_: object) -> list[str]:
        try:
            return list(find_words())
        except (WakelineError, OSError):
            return []

    return completer


def _sessions_here() -> list[str]:
    from wakeline.ledger.store import Store

    here = os.path.realpath(".")
    return ["last", *(session.name or session.id for session in Store.at().sessions() if session.workspace == here)]


def _names_in_config(field: str) -> list[str]:
    entries = read_unchecked_field(field)
    return list(entries) if isinstance(entries, dict) else []
