"""Choosing what to run, and turning expected failures into a sentence and an exit code."""

import gc
import io
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from wakeline.cli.arguments import SUBCOMMANDS, main_parser
from wakeline.cli.subcommands import subcommand_parser
from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.text import for_terminal

if TYPE_CHECKING:  # --help and the quick commands do without these.
    from wakeline.core.answers import Confirm, Listening
    from wakeline.host.handle.workspace import WorkspaceHandle
    from wakeline.host.host import Host
    from wakeline.host.web_sharing import Web

_MOST_PIPED_BYTES = 40_000_000  # More is over the limit on a message, however it decodes.


def run(argv: Sequence[str] | None) -> int:
    sys.stdout = sys.stdout or io.StringIO()  # None after `>&-`
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a locale that has no é
    try:
        try:
            code = _dispatch(list(sys.argv[1:] if argv is None else argv))
        except SystemExit as leaving:  # argparse, after --help or --version
            code = int(leaving.code or 0)
        sys.stdout.flush()
    except WakelineError as error:
        print(for_terminal(str(error)), file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        _drop_unwritten()
        return 141
    except OSError as error:  # such as a full disk behind standard output
        _drop_unwritten()
        print(for_terminal(f"The system refused: {error}"), file=sys.stderr)
        return 1
    return code


def _drop_unwritten() -> None:
    """Or Python's last flush would complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _dispatch(argv: list[str]) -> int:
    if "_ARGCOMPLETE" in os.environ:
        import_module("wakeline.cli.completion").complete()
    # The flags that say where to look may come before a command, as they do in an alias.
    at = 0
    while argv[at : at + 1] and (flag := argv[at].partition("="))[0] in ("--state-file", "--workspace"):
        at += 1 if flag[1] else 2
    if at >= len(argv) or argv[at] not in SUBCOMMANDS:
        return _converse(main_parser().parse_intermixed_args(argv))
    parser = subcommand_parser(argv[at])
    end = argv.index("--") if argv[at : at + 2] == ["mcp", "add"] and "--" in argv else len(argv)
    words, args = argv[at + 1 : end] + argv[:at], Namespace(after_dashes=argv[end + 1 :], command=argv[at])
    if argv[at : at + 2] in (["flow", "run"], ["gateway", "run"]):
        args.inputs = parser.parse_known_args(words, args)[1]
    else:
        parser.parse_args(words, args)
    if getattr(args, "verb", "") is None:
        parser.print_help(sys.stderr)
        return 2
    if (argv[at], getattr(args, "verb", "")) == ("sessions", "resume"):
        return _run_turn(args, None)
    module = {"import": "importing", "logout": "login"}.get(argv[at], argv[at])
    return int(import_module(f"wakeline.cli.{module}").run(args))


def _converse(args: Namespace) -> int:
    if args.prompt is not None:
        if args.text:
            raise UsageError(f"Unexpected {args.text[0]!r} after the prompt. Put the whole prompt in quotes.")
        return _run_turn(args, args.prompt)
    if args.output:
        raise UsageError("--output goes with --prompt. Add --prompt TEXT, or leave it out to open the app.")

    from wakeline.cli.launch_options import launch_of

    launch = launch_of(args)
    if not (os.isatty(0) and os.isatty(1)):
        raise UsageError("The app needs a terminal. From a script use --prompt TEXT, or --prompt - for standard input.")
    with _tuned_for_keys():
        from wakeline.tui.run import run_app

        return run_app(launch, " ".join(args.text), colour=not args.no_color, start_web=_start_web)


async def _start_web(
    host: "Host", workspace: "WorkspaceHandle", wanted: "Listening", confirm: "Confirm | None"
) -> "Web":
    from wakeline.gateway.server import Gateway

    return await Gateway.start(host, workspace, wanted, confirm, or_any_port=True)


@contextmanager
def _tuned_for_keys() -> Iterator[None]:
    interval_s, thresholds = sys.getswitchinterval(), gc.get_threshold()
    sys.setswitchinterval(0.0005)  # A key passes between threads several times, and may wait this long at each.
    gc.set_threshold(20_000, 10, 1000)  # Collecting everything stops the app for a tenth of a second.
    if "TEXTUAL_FPS" not in os.environ:  # At its usual 60, a key waits up to 17 ms for the next frame.
        os.environ["TEXTUAL_FPS"] = "200"
        import_module("textual.constants")
        del os.environ["TEXTUAL_FPS"]
    try:
        yield
    finally:
        sys.setswitchinterval(interval_s)
        gc.set_threshold(*thresholds)


def _run_turn(args: Namespace, prompt: str | None) -> int:
    from wakeline.cli.launch_options import launch_of
    from wakeline.providers.process import WorkerProcess

    launch = launch_of(args)
    with closing(WorkerProcess()) as worker:
        takes_stdin = prompt != "-"
        if not takes_stdin:
            from wakeline.cli.output import warn
            from wakeline.headless.piped import StandardInput

            prompt = StandardInput(warn).prompt(_MOST_PIPED_BYTES)

        from wakeline.headless.run import Job, run_headless

        job = Job(prompt, args.output or "text", getattr(args, "decision", None), takes_stdin)
        return run_headless(launch, job, worker)
