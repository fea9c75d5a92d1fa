"""Learning the exit code of each check in a command line, which the line's own often hides.

`pytest | tail` is run as `{ pytest && REPORT || REPORT; } | tail`. REPORT writes the exit code to a descriptor of ours
and exits with it, so the rest of the line sees what it would have seen.
"""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence

from wakeline.core.checks import Check, runs_implied
from wakeline.core.values import CheckRun
from wakeline.tools.tool import ToolContext

_MOST_WATCHED = 12
_LOWEST_DESCRIPTOR = 200  # well above those that a line opens for itself
_MOST_REPORT_BYTES = 1_000_000
_WOULD_NOTICE = re.compile(r"\btrap\b.*\b(?:ERR|DEBUG)\b|BASH_COMMAND|BASH_EXECUTION_STRING", re.DOTALL)
_BROKEN_PIPE_CODES = (141, 120)  # SIGPIPE, and Python's failure to flush


async def watch(line: str, context: ToolContext) -> "Watch":
    """Prepare to run a line. This asks bash's parser about each check in it, so it goes to a thread."""
    if checks := context.find_checks(line):
        return await asyncio.to_thread(Watch, line, checks)
    return Watch(line, ())


class Watch:
    """The checks of one command line."""

    def __init__(self, line: str, checks: Sequence[Check]) -> None:
        self.line = line  # the one to run
        self.descriptors: tuple[int, ...] = ()  # which the shell must inherit
        self._checks = checks
        self._may_leave_checks_running = bool(re.search(r"(?<![&|<>])&(?![&>])|[<>]\(", line))
        self._watched = _watchable(line, checks)
        if not self._watched:
            return
        with tempfile.TemporaryFile("a+b") as file:
            self._reports = os.fdopen(fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, _LOWEST_DESCRIPTOR), "rb")
        reporting = _with_reports(line, self._watched, self._reports.fileno())
        if _parses(reporting):
            self.line, self.descriptors = reporting, (self._reports.fileno(),)
        else:
            self._reports.close()
            self._watched = {}

    def finish(self, line_exit_code: int | None) -> tuple[CheckRun, ...]:
        """Give the checks' results once the line has ended. Its exit code is None if it was stopped."""
        implied = runs_implied(self._checks, line_exit_code)
        if not self._watched:
            return implied
        with self._reports:
            reports = re.findall(rb"(?m)^(\d+) (\d+)$", os.pread(self._reports.fileno(), _MOST_REPORT_BYTES, 0))
        runs = []
        for index, check in enumerate(self._checks):
            codes = [int(code) for number, code in reports if int(number) == index]
            if index not in self._watched:
                runs.append(implied[index])
            elif codes:
                runs.append(CheckRun(check.command, _own_code(check, codes, was_stopped=line_exit_code is None)))
            elif line_exit_code is None or self._may_leave_checks_running:
                runs.append(CheckRun(check.command))
        # One that the line never reached is left out, unless that would hide that the line had any.
        return tuple(runs) or tuple(CheckRun(check.command) for check in self._checks)


def _own_code(check: Check, codes: list[int], *, was_stopped: bool) -> int | None:
    """Give one exit code for a check, which in a loop may have run many times or been stopped in a later round."""
    cut_short = _BROKEN_PIPE_CODES if check.pipe else ()
    if failures := [code for code in codes if code and code not in cut_short]:
        return failures[0]
    return None if was_stopped or any(codes) else 0


def _watchable(line: str, checks: Sequence[Check]) -> dict[int, Check]:
    """Choose, by their index, the checks at whose place bash itself expects a command."""
    if _WOULD_NOTICE.search(line) or not shutil.which("bash"):
        return {}
    watchable = {}
    for index, check in enumerate(checks[:_MOST_WATCHED]):
        if check.span and not check.is_whole_line:
            # A stray `fi` is an error only where a command begins, and not in text or arithmetic.
            start = check.span[0]
            if not _parses(f"{line[:start]}fi {line[start:]}"):
                watchable[index] = check
    return watchable


def _parses(line: str) -> bool:
    parsing = ["bash", "-n", "-c", line]
    environment = {"PATH": os.environ.get("PATH", "")}
    return not subprocess.run(parsing, stdin=subprocess.DEVNULL, capture_output=True, env=environment).returncode


def _with_reports(line: str, checks: dict[int, Check], descriptor: int) -> str:
    insertions = []
    for index, check in checks.items():
        assert check.span
        report = f'(code_=$?; echo "{index} $code_" >&{descriptor} || :; exit $code_) 2>/dev/null'
        joining = " 2>&1" if check.pipe == "|&" else ""
        insertions += [(check.span[0], "{ "), (check.span[1], f"{joining} && {report} || {report}; }}")]
    for position, text in sorted(insertions, reverse=True):
        line = line[:position] + text + line[position:]
    return line
