"""The arguments of `wakeline` itself, and the groups of flags that several commands share."""

import argparse

from wakeline.cli.parser import Parser
from wakeline.cli.subcommands import SUBCOMMANDS
from wakeline.core import __version__

ABOUT_INPUTS = "any other --NAME VALUE or NAME=VALUE is its input, unless it is or resembles one of wakeline's flags"
PICK_SESSION = object()  # This is the value of a --resume that names no session.


def add_json(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_resume(parser: Parser) -> None:
    parser.add_argument(
        "--resume", metavar="ID|NAME|last", nargs="?", const=PICK_SESSION, help="open that session; alone, pick one"
    )
    parser.add_argument("-c", "--continue", dest="resume", action="store_const", const="last", help="--resume last")


def add_no_state(parser: Parser) -> None:
    parser.add_argument("--no-state", action="store_true", help="keep nothing on disk")


def add_places(parser: Parser, *state_file_aliases: str) -> None:
    parser.add_argument("--workspace", metavar="DIR", help="the folder to work in (default: the current one)")
    parser.add_argument(
        "--state-file",
        *state_file_aliases,
        metavar="PATH",
        help="where sessions are kept (default: ~/.wakeline/state.json)",
    )


def add_model(parser: Parser) -> None:
    group = parser.add_argument_group("model")
    providers = "ollama, openai, anthropic, gemini, openrouter, lmstudio, local, one of litellm's, or one from config"
    group.add_argument("--provider", metavar="NAME", help=providers)
    group.add_argument("--model", metavar="[PROVIDER/]MODEL", help="by default one is found for you")
    group.add_argument(
        "--base-url",
        metavar="URL",
        help="the server's address, such as http://127.0.0.1:1234/v1; it is sent only a key that is configured with it",
    )
    group.add_argument("--effort", metavar="off|low|medium|high|xhigh|max", help="how hard the model reasons")
    group.add_argument("--max-tokens", metavar="N", help="the context window to plan with (default: -1, the model's)")
    group.add_argument("--prompt-cache", metavar="auto|on|off", help="the provider's prompt caching (default: auto)")


def add_access(parser: Parser, *auto_approve_aliases: str) -> None:
    group = parser.add_argument_group("what may run")
    modes = group.add_mutually_exclusive_group()
    modes.add_argument("--approvals", metavar="strict|ask|edits|auto", help="what runs without asking (default: ask)")
    modes.add_argument(
        "--auto-approve",
        "--auto-accept",
        *auto_approve_aliases,
        dest="approvals",
        action="store_const",
        const="auto",
        help="--approvals auto, for this run and the rest of its turn",
    )
    group.add_argument(
        "--allow",
        metavar="PATTERN",
        action="append",
        default=[],
        help="for this run, allow a command ('pytest*'), a tool (edit_file), a host (host:pypi.org) "
        "or reading a folder (read:../lib); may be repeated",
    )
    group.add_argument(
        "--sandbox", action="store_const", const="on", help="confine commands, so that they need not ask"
    )
    group.add_argument(
        "--no-sandbox", dest="sandbox", action="store_const", const="off", help="turn it off for this run"
    )
    group.add_argument("--trust", action="store_true", help="use the workspace's own settings without asking")


def add_output(parser: Parser) -> None:
    parser.add_argument(
        "--output", choices=["text", "json", "events"], help="the answer, one object, or one event a line"
    )


def add_decision(parser: Parser) -> "argparse._MutuallyExclusiveGroup":
    decisions = parser.add_mutually_exclusive_group()
    for word in ("approve", "deny"):
        decisions.add_argument(f"--{word}", dest="decision", action="store_const", const=word, help="the pending call")
    return decisions


def add_decision_or_answer(parser: Parser) -> None:
    add_decision(parser).add_argument("--answer", metavar="TEXT", help="to the pending question")


def add_inputs(parser: Parser) -> None:
    parser.add_argument("--input-json", metavar="JSON", help="the input, as one object")
    parser.add_argument("--input-file", "--input-json-file", metavar="PATH", help="the same from a file")
    parser.add_argument("--param", metavar="NAME=VALUE", action="append", default=[], help="one input; may be repeated")


def add_listening(parser: Parser, usual_port: str) -> None:
    parser.add_argument(
        "--host", metavar="ADDRESS", help="default: 127.0.0.1, this machine only; any other is served over HTTPS"
    )
    parser.add_argument("--port", metavar="N", type=int, help=f"default: {usual_port}; 0 picks a free one")
    parser.add_argument("--tls-cert", metavar="PATH", default="", help="a certificate in PEM, in place of our own")
    parser.add_argument("--tls-key", metavar="PATH", default="", help="its key")
    parser.add_argument("--behind-proxy", action="store_true", help="serve plain HTTP, as a proxy or tunnel encrypts")


def add_gateway(parser: Parser, purpose: str) -> None:
    parser.add_argument("--gateway-url", metavar="URL", help=f"the gateway {purpose}")
    parser.add_argument("--gateway-token", metavar="TOKEN", help="its token")


def _add_mode(parser: Parser, name: str, summary: str) -> None:
    parser.add_argument(f"--{name}", action="store_const", const="on", help=summary)
    parser.add_argument(f"--no-{name}", dest=name, action="store_const", const="off", help=f"turn {name} mode off")


def add_modes(parser: Parser) -> None:
    _add_mode(parser, "plan", "only read until a plan is accepted")
    _add_mode(parser, "review", "check the work before concluding")
    parser.add_argument("--review-max-rounds", metavar="N", help="the most reviews for one message (default: 3)")
    parser.add_argument("--executor", metavar="SERVER|off", help="run the file and command tools on that MCP server")


def add_agent(parser: Parser) -> None:
    parser.add_argument("--agent", metavar="NAME", help="react (the default), codeact, memact, or a flow or bundle")
    add_modes(parser)
    parser.add_argument("--max-iterations", metavar="N", help="the most model calls for one message (default: 200)")
    parser.add_argument("--no-color", action="store_true", help="no colours")
    add_model(parser)
    add_access(parser)


def main_parser() -> Parser:
    parser = Parser(
        prog="wakeline",
        usage="wakeline [options] [TEXT]\n       wakeline COMMAND …",
        description="A coding assistant that you can interrupt, kill, inspect and rewind without losing anything.",
        epilog="commands:\n" + "\n".join(f"  {name:<12}{command.summary}" for name, command in SUBCOMMANDS.items()),
    )
    parser.add_argument("text", nargs="*", metavar="TEXT", help="a first message for the app")
    parser.add_argument("--version", action="version", version=f"wakeline {__version__}")
    parser.add_argument("-p", "--prompt", metavar="TEXT", help="run one turn with no interface; - reads standard input")
    add_resume(parser)
    add_places(parser)
    add_no_state(parser)
    add_gateway(parser, "whose GPU the meter shows")
    add_output(parser)
    add_agent(parser)
    return parser
