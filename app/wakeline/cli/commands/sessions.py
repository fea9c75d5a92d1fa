"""wakeline sessions"""

from argparse import Namespace

from wakeline.cli.arguments import add_agent, add_decision, add_json, add_output, add_places
from wakeline.cli.parser import Parser
from wakeline.core.export_formats import FORMATS_BY_NAME


def add_arguments(parser: Parser) -> None:
    listing = parser.add_verb("list", "this workspace's sessions, newest first")
    add_json(listing)
    add_places(listing)
    listing.add_argument("--all", action="store_true", help="those of every workspace")

    search = parser.add_verb("search", "the sessions in which a phrase was said, in every workspace or the one given")
    search.add_argument("phrase", nargs="+", metavar="TEXT")
    add_json(search)
    add_places(search)

    show = parser.add_verb("show", "a session's state and conversation")
    add_json(show)
    _add_session(show)

    resume = parser.add_verb("resume", "finish an unfinished turn with no interface")
    _add_session(resume)
    add_decision(resume)
    add_output(resume)
    add_agent(resume)

    export = parser.add_verb("export", "print the conversation as Markdown, a page or a bundle, or its events as JSON")
    add_json(export)
    _add_session(export)
    export.add_argument("--format", choices=list(FORMATS_BY_NAME), help="json is the same as --json")

    importing = parser.add_verb("import", "make a session in this workspace of a bundle; - reads standard input")
    importing.add_argument("bundle", metavar="PATH")
    add_json(importing)
    add_places(importing)

    rename = parser.add_verb("rename", "give a session a name")
    _add_session(rename)
    rename.add_argument("name", metavar="NEW_NAME")

    delete = parser.add_verb("delete", "delete a session, with its checkpoints and prompts")
    _add_session(delete)

    prune = parser.add_verb("prune", "free the stored contents that no session needs")
    add_json(prune)
    add_places(prune)
    prune.add_argument("--dry-run", action="store_true", help="only say how much that is")


def _add_session(parser: Parser) -> None:
    """Add the session to act on, and the flags that say where to look for it."""
    parser.add_argument("session", metavar="ID|NAME|last")
    add_places(parser)


def run(args: Namespace) -> int:
    if args.verb == "resume":
        from wakeline.cli.actions.turn import run_turn

        return run_turn(args, prompt=None, decision=args.decision)

    if args.verb == "search":  # It has a module of its own, so that it starts without the others' imports.
        from wakeline.cli.actions.session_search import search_sessions

        search_sessions(args)
        return 0

    from wakeline.cli.actions.sessions import manage_sessions

    manage_sessions(args)
    return 0
