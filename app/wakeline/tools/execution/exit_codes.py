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

_MOST_WATCHED = 12
_LOWEST_DESCRIPTOR = 200  # well above those that a line opens for itself
_MOST_REPORT_BYTES = 1_000_000
_WOULD_NOTICE = re.compile(r"\btrap\b.*\b(?:ERR|DEBUG)\b|BASH_COMMAND|BASH_EXECUTION_STRING", re.DOTALL)
_STARTS_IN_THE_BACKGROUND = re.compile(r"(?<![&|<>])&(?![&>])|[<>]\(")
_REPORT = re.compile(rb"(?m)^(\d+) (\d+)$")  # a check's index, and its exit code
_BROKEN_PIPE_CODES = (141, 120)  # SIGPIPE, and Python's failure to flush


async def watch(line: str, checks: Sequence[Check]) -> "WatchedLine":
    """Prepare to run a line. This asks bash's parser about each check in it, so it goes to a thread."""
    if checks:
        return await asyncio.to_thread(WatchedLine, line, checks)
    return WatchedLine(line, checks)


class WatchedLine:
    """A command line, rewritten so that its checks report their exit codes."""

    def __init__(self, line: str, checks: Sequence[Check]) -> None:
        self.original = line
        self.line = line  # the one to run
        self.descriptors: tuple[int, ...] = ()  # The shell must inherit these.
        self._checks = checks
        self._watched = _watchable(line, checks)
        if not self._watched:
            return
        with tempfile.TemporaryFile("a+b") as file:
            self._reports = os.fdopen(fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, _LOWEST_DESCRIPTOR), "rb")
        rewritten = _with_reports(line, self._watched, self._reports.fileno())
        if _parses(rewritten):
            self.line = rewritten
            self.descriptors = (self._reports.fileno(),)
        else:
            self._reports.close()
            self._watched = {}

    def finish(self, line_exit_code: int | None) -> tuple[CheckRun, ...]:
        """Return the checks' results once the line has ended. Its exit code is None if it was stopped."""
        implied = runs_implied(self._checks, line_exit_code)
        if not self._watched:
            return implied
        with self._reports:
            reports = _REPORT.findall(os.pread(self._reports.fileno(), _MOST_REPORT_BYTES, 0))
        was_stopped = line_exit_code is None
        runs = []
        for index, check in enumerate(self._checks):
            codes = [int(code) for number, code in reports if int(number) == index]
            if index not in self._watched:
                runs.append(implied[index])
            elif codes:
                runs.append(CheckRun(check.command, _overall_code(check, codes, was_stopped=was_stopped)))
            elif was_stopped or _STARTS_IN_THE_BACKGROUND.search(self.original):  # It may have begun, and not ended.
                runs.append(CheckRun(check.command))
        # One that the line never reached is left out, unless that would hide that the line had any.
        return tuple(runs) or tuple(CheckRun(check.command) for check in self._checks)


def _overall_code(check: Check, codes: list[int], *, was_stopped: bool) -> int | None:
    """Return one exit code for a check, which in a loop may have run many times or been stopped in a later round."""
    for code in codes:
        was_cut_short = check.pipe and code in _BROKEN_PIPE_CODES
        if code and not was_cut_short:
            return code
    return None if was_stopped or any(codes) else 0


def _watchable(line: str, checks: Sequence[Check]) -> dict[int, Check]:
    """Choose, by their index, the checks at whose place bash itself expects a command."""
    if not checks or _WOULD_NOTICE.search(line) or not shutil.which("bash"):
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
    environment = {"PATH": os.environ.get("PATH", "")}
    bash = subprocess.run(["bash", "-n", "-c", line], stdin=subprocess.DEVNULL, capture_output=True, env=environment)
    return bash.returncode == 0


def _with_reports(line: str, checks: dict[int, Check], descriptor: int) -> str:
    insertions = []
    for index, check in checks.items():
        assert check.span
        start, end = check.span
        report = f'(code_=$?; echo "{index} $code_" >&{descriptor} || :; exit $code_) 2>/dev/null'
        redirection = " 2>&1" if check.pipe == "|&" else ""
        insertions += [(start, "{ "), (end, f"{redirection} && {report} || {report}; }}")]
    for position, text in sorted(insertions, reverse=True):
        line = line[:position] + text + line[position:]
    return line
