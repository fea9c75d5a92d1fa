"""Running one turn with no interface."""

from argparse import Namespace
from contextlib import closing
from typing import Literal

from wakeline.cli.launch_options import launch_of
from wakeline.providers.process import WorkerProcess

_MOST_PIPED_BYTES = 40_000_000  # More is over the limit on a message, however it decodes.


def run_turn(args: Namespace, *, prompt: str | None, decision: Literal["approve", "deny"] | None = None) -> int:
    """Run a turn, and return the exit code. With no prompt, finish the session's unfinished turn."""
    launch = launch_of(args)
    # The worker starts first, so that it loads while this process does the imports below.
    with closing(WorkerProcess()) as worker:
        prompt_is_piped = prompt == "-"
        if prompt_is_piped:
            from wakeline.cli.output import warn
            from wakeline.headless.piped import StandardInput

            prompt = StandardInput(warn).prompt(_MOST_PIPED_BYTES)

        from wakeline.headless.run import Job, run_headless

        job = Job(prompt, output=args.output or "text", decision=decision, takes_stdin=not prompt_is_piped)
        return run_headless(launch, job, worker)
