"""The places of the checks in a command line, and the verdict that their exit codes give."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from wakeline.core.text import one_line
from wakeline.core.values import CheckRun

Verdict = Literal["passed", "failed", "unknown"]


@dataclass(frozen=True, slots=True)
class Check:
    """A check is a test runner, linter or build. This describes how it stands in a command line."""

    command: str
    span: tuple[int, int] | None = None  # Its place in the line, or None if its exit code cannot be taken there.
    pipe: str = ""  # This is "|" or "|&" if its output goes to another command.
    after_cd: tuple[str, ...] = ()  # The folders that the line changes to before it.
    is_whole_line: bool = False
    passes_if_line_does: bool = False  # This holds in `cd app && pytest`, for example.
    edit_may_precede: bool = False  # An earlier part of the line may change files.
    edit_may_follow: bool = False
    edits: bool = False  # It changes files itself, as `ruff check --fix` does.


def runs_implied(checks: Sequence[Check], line_exit_code: int | None) -> tuple[CheckRun, ...]:
    """Return what the exit code of the whole line proves about each of its checks, which is often nothing."""
    runs = []
    for check in checks:
        is_proven = check.is_whole_line or (check.passes_if_line_does and line_exit_code == 0)
        runs.append(CheckRun(check.command, line_exit_code if is_proven else None))
    return tuple(runs)


def verdict_of(runs: Iterable[CheckRun]) -> Verdict | None:
    """Judge some checks together. With none there is nothing to judge."""
    codes = [run.exit_code for run in runs]
    if not codes:
        return None
    if any(codes):
        return "failed"
    return "unknown" if None in codes else "passed"


def remarks(runs: Iterable[CheckRun], line_exit_code: int | None) -> list[str]:
    """Say what a reader would get wrong about these checks from the line's exit code alone."""
    sentences = []
    for run in runs:
        name = f"`{one_line(run.command, 60)}`"
        if run.exit_code is None and line_exit_code == 0:
            sentences.append(f"The exit code of {name} itself is not known")
        elif run.exit_code is not None and run.exit_code != line_exit_code and (run.exit_code or line_exit_code):
            sentences.append(f"{name} itself exited with {run.exit_code}")
    return sentences
