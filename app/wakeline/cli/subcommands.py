"""The verbs and flags of each subcommand."""

import argparse
from collections.abc import Callable
from functools import partial

from wakeline.cli.arguments import (
    SUBCOMMANDS,
    Parser,
    add_access,
    add_agent,
    add_decision,
    add_gateway,
    add_model,
    add_modes,
    add_output,
    add_places,
    add_turn,
)
from wakeline.cli.listen_options import add_listening

_INPUTS = "any other --NAME VALUE or NAME=VALUE is its input, unless it is or resembles one of wakeline's flags"


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def _add_mcp_verbs(verb: Callable[..., Parser]) -> None:
    add = verb("add", "add a server: NAME URL, or NAME stdio -- COMMAND…")
    add.add_argument("name", metavar="NAME")
    add.add_argument("target", metavar="URL|stdio", nargs="?")
    add.add_argument("more", nargs="*", help=argparse.SUPPRESS)  # so that the error can say where -- goes
    add.add_argument("--header", metavar="K=V", action="append", default=[], help="for a URL; may be repeated")
    add.add_argument("--env", metavar="K=V", action="append", default=[], help="for a command; may be repeated")
    add.add_argument("--cwd", metavar="DIR", help="where the command runs (default: the workspace)")
    others = [verb("list", "start each server, and say how it stands", json=True)]
    others.append(verb("sync", "the same for one or all; exits 1 if any fails", json=True))
    others[-1].add_argument("name", metavar="SERVER", nargs="?")
    for word, text in {
        "remove": "take a server out of your config",
        "tools": "list a server's tools, with what each costs in tokens",
        "log": "start a server, and show what it logs",
        "enable": "switch a server or one of its tools on",
        "disable": "switch a server or one of its tools off",
        "login": "sign in to a server with OAuth",
        "logout": "forget a server's tokens",
    }.items():
        others.append(verb(word, text))
        others[-1].add_argument("name", metavar="SERVER")
        if word.endswith("able"):
            others[-1].add_argument("tool", metavar="TOOL", nargs="?")
    serve = verb("serve", "offer this workspace's file and command tools, on standard input and output")
    serve.add_argument("--http", action="store_true", help="over HTTP instead, to whoever has its token")
    add_listening(serve, usual_port="4478")
    serve.add_argument("--sandbox", action="store_const", const="on", help="confine the commands")
    for parser in (*others, serve):
        parser.add_argument("--trust", action="store_true", help="use the workspace's own settings and servers")


def _add_inputs(parser: Parser) -> None:
    parser.add_argument("--input-json", metavar="JSON", help="the input, as one object")
    parser.add_argument("--input-file", "--input-json-file", metavar="PATH", help="the same from a file")
    parser.add_argument("--param", metavar="NAME=VALUE", action="append", default=[], help="one input; may be repeated")


def _add_gateway_verbs(verb: Callable[..., Parser]) -> None:
    run = verb("run", f"start a run and follow it; {_INPUTS}")
    run.add_argument("flow", metavar="[BUNDLE:]FLOW", help="such as react, with prompt=TEXT")
    run.add_argument("--bundle-id", metavar="ID")
    run.add_argument("--session-id", metavar="ID", help="the conversation to go on with")
    _add_inputs(run)
    attach = verb("attach", "follow a run, and answer what it asks")
    attach.add_argument("run", metavar="RUN_ID")
    add_decision(attach).add_argument("--answer", metavar="TEXT", help="to the pending question")
    for parser in (run, attach):
        parser.add_argument("--no-follow", action="store_true", help="only say which run it is, or how it stands")
        parser.add_argument("--poll-s", metavar="SECONDS", type=float, default=0.25, help="default: 0.25")
        add_gateway(parser, "(default: the one on this machine)")


def _add_flow_verbs(verb: Callable[..., Parser]) -> None:
    run = verb("run", f"run a flow; {_INPUTS}")
    _add_inputs(run)
    run.add_argument("--no-state", action="store_true", help="keep nothing on disk")
    listing = verb("runs", "the stored runs, newest first", json=True)
    listing.add_argument("--limit", metavar="N", type=int, default=20, help="the most to list (default: 20)")
    attach = verb("attach", "make a run this workspace's current one")
    attach.add_argument("run", metavar="ID|NAME|last")
    resume, emit = verb("resume", "carry a run on"), verb("emit", "send an event, and carry on the runs that it wakes")
    add_decision(resume).add_argument("--answer", metavar="TEXT", help="to the pending question")
    emit.add_argument("--name", default="", help="the event's")
    emit.add_argument("--wait-key", metavar="KEY", default="", help="in place of a name, the key of one wait")
    emit.add_argument("--scope", metavar="session|workflow|run|global", default="session", help="default: session")
    emit.add_argument("--session-id", metavar="ID", default="", help="default: the current run's")
    emit.add_argument("--payload-json", metavar="JSON")
    emit.add_argument("--payload-file", metavar="PATH")
    emit.add_argument("--max-steps", type=int, help=argparse.SUPPRESS)  # A run goes on until it ends or waits.
    steering = {
        "pause": "pause a run",
        "resume-run": "unpause a run, without running it",
        "cancel": "end a run for good",
    }
    for parser in (resume, emit, *map(verb, steering, steering.values())):
        parser.add_argument("run", metavar="ID|NAME|last", nargs="?", help="default: the current run")
    check, show = verb("check", "load a flow and its subflows, and explain each problem"), verb("show", "print Mermaid")
    pack = verb("pack", "make a .flow bundle of a flow and its subflows")
    pack.add_argument("-o", "--out", "--output", metavar="PATH", help="default: ID@VERSION.flow")
    pack.add_argument("--id", "--bundle-id", help="default: the flow's id")
    pack.add_argument("--version", "--bundle-version", default="0.0.0", help="default: 0.0.0")
    for parser in (run, check, show, pack):
        parser.add_argument("flow", metavar="FLOW", help="a .json or .flow file, a flow's id or name, or a bundle")
    for parser in (run, check, show, pack, attach, resume, emit):
        # A run keeps its own copy of its flows, so for the last three this does nothing.
        text = "where flows and subflows are" if parser in (run, check, show, pack) else argparse.SUPPRESS
        parser.add_argument("--flows-dir", metavar="DIR", help=text)
    for parser in (run, resume, emit):
        add_output(parser)
        parser.add_argument("--verbosity", choices=["none", "default", "full"], default="default", help="of progress")
        parser.add_argument("--wait-until", action="store_true", help="sleep through timers instead of returning")
        parser.add_argument("--max-iterations", metavar="N", help="the most model nodes, and steps of an agent node")
        parser.add_argument("--no-color", action="store_true", help=argparse.SUPPRESS)
        add_modes(parser)
        add_model(parser)
        add_access(parser, "--accept-tools")


def _add_workflow_verbs(verb: Callable[..., Parser]) -> None:
    install, listing = verb("install", "install a .flow bundle"), verb("list", "the entry points of the bundles")
    install.add_argument("file", metavar="PATH")
    install.add_argument("--overwrite", action="store_true", help="replace the same version")
    listing.add_argument("--interface", metavar="NAME", help="only those that have it, such as abstractcode.agent.v1")
    listing.add_argument("--all", action="store_true", help="older versions too")
    listing.add_argument("--include-deprecated", action="store_true")
    named = [verb("info", "describe a bundle"), verb("remove", "remove one version of a bundle, or all")]
    marking = [verb("deprecate", "hide a bundle, and keep it from starting"), verb("undeprecate", "take that back")]
    marking[0].add_argument("--reason", metavar="TEXT")
    for parser in marking:
        parser.add_argument("--flow-id", metavar="ID", help="only that entry point")
    for parser in (*named, *marking):
        parser.add_argument("bundle", metavar="ID[@VERSION]" if parser in named else "ID")
    for parser in (install, listing, *named, *marking):
        add_gateway(parser, "that holds the bundles (default: none, so those of this machine)")


def subcommand_parser(name: str) -> Parser:
    parser = Parser(prog=f"wakeline {name}", description=_sentence(SUBCOMMANDS[name]))
    has_verbs = name in ("sessions", "logs", "rules", "mcp", "flow", "workflow", "gateway")
    verbs = parser.add_subparsers(dest="verb", metavar="VERB") if has_verbs else None

    def verb(word: str, text: str, *, session: bool = True, json: bool = True) -> Parser:
        child: Parser = verbs.add_parser(word, help=text, description=_sentence(text)) if verbs else parser
        if session:
            child.add_argument("session", metavar="ID|NAME|last", nargs="?" if name == "logs" else None, default="last")
        if json:
            child.add_argument("--json", action="store_true", help="print JSON")
        add_places(child, *["--flow-state-file"] * (name == "flow"))
        return child

    if name == "sessions":
        listing = verb("list", "this workspace's sessions, newest first", session=False)
        listing.add_argument("--all", action="store_true", help="those of every workspace")
        verb("show", "a session's state and conversation")
        resume = verb("resume", "finish an unfinished turn with no interface", json=False)
        add_decision(resume)
        add_turn(resume)
        export = verb("export", "the conversation as Markdown, or all its events as JSON")
        export.add_argument("--format", choices=["markdown", "md", "json"], help="json is the same as --json")
        verb("rename", "give a session a name", json=False).add_argument("name", metavar="NEW_NAME")
        verb("delete", "delete a session, with its checkpoints and prompts", json=False)
        prune = verb("prune", "free the stored contents that no session needs", session=False)
        prune.add_argument("--dry-run", action="store_true", help="only say how much that is")
    elif name == "logs":
        verb("runtime", "every event")
        verb("provider", "every model call, with its request as it was sent")
    elif name == "rules":
        add_access(verb("list", "the rules that apply in this workspace", session=False, json=False))
        check = verb("check", "say what would happen to a call, without running it", session=False)
        check.add_argument("tool", metavar="TOOL")
        check.add_argument("arguments", metavar="JSON", help='such as \'{"command": "git push"}\'')
        add_access(check)
    elif name == "mcp":
        _add_mcp_verbs(partial(verb, session=False, json=False))
    elif name == "flow":
        _add_flow_verbs(partial(verb, session=False, json=False))
    elif name == "gateway":
        _add_gateway_verbs(partial(verb, session=False, json=False))
    elif name == "serve":
        add_listening(parser, usual_port="config's port, or 4477")
        parser.add_argument("--no-state", action="store_true", help="keep nothing on disk")
        add_places(parser)
        add_agent(parser)
    elif name == "workflow":
        _add_workflow_verbs(partial(verb, session=False))
    elif name in ("login", "logout"):
        parser.add_argument("account", choices=["chatgpt"], nargs="?" if name == "logout" else None)
    elif name == "completion":
        parser.add_argument("shell", choices=["bash", "zsh", "fish"])
    elif name == "import":
        parser.add_argument("--dry-run", action="store_true", help="only say what would be imported")
    else:
        add_model(verb(name, "", session=False))
        parser.add_argument("--trust", action="store_true", help="use the workspace's own settings")
        if name == "doctor":
            parser.add_argument("--mend", action="store_true", help="repair what is damaged in the stored sessions")
    return parser
