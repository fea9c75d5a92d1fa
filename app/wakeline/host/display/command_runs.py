"""A command that a turn ran, with how it ended and what its checks found."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from wakeline.core.checks import Check, remarks, runs_implied, verdict_of
from wakeline.core.values import CheckRun


@dataclass
class CommandRun:
    text: str
    checks: list[Check] = field(default_factory=list)
    folder: str = ""
    is_configured_check: bool = False  # It is the `check` in the user's config.
    may_have_changed_files: bool = False
    job_number: int | None = None  # It is set if the command went on in the background.
    ok: bool = True
    _ending: str | None = None  # in words, once it has ended
    _check_runs: tuple[CheckRun, ...] = ()

    @property
    def is_running(self) -> bool:
        return self._ending is None

    @property
    def status(self) -> str:
        if self._ending is not None:
            return self._ending
        return "running" if self.job_number is None else f"running as job {self.job_number}"

    @property
    def only_runs_checks(self) -> bool:
        """Tell whether any files that it changed are only what checks leave behind."""
        may_edit = any(check.edits or check.edit_may_precede or check.edit_may_follow for check in self.checks)
        return bool(self.checks) and not may_edit

    def become_job(self, number: int) -> None:
        self.job_number = number
        self._ending = None
        self.may_have_changed_files = True  # No record says when a job does.

    def end(self, ending: str, *, ok: bool, exit_code: int | None, check_runs: tuple[CheckRun, ...]) -> None:
        self._check_runs = check_runs or runs_implied(self.checks, exit_code)
        if self.is_configured_check and exit_code and verdict_of(self._check_runs) != "failed":
            # The user's check fails if the line does, whatever its parts found.
            self.checks = [Check(self.text)]
            self._check_runs = (CheckRun(self.text, exit_code),)
        self._ending = ". ".join([ending, *remarks(self._check_runs, exit_code)])
        self.ok = ok and verdict_of(self._check_runs) != "failed"

    def check_results(self) -> Iterator[tuple[Check, CheckRun]]:
        """Yield each check that ran. One that the line itself may have outdated by an edit has no exit code."""
        remaining_checks = iter(self.checks)
        for run in self._check_runs:
            check = next((candidate for candidate in remaining_checks if candidate.command == run.command), None)
            if check is None:
                check = Check(run.command, edit_may_follow=not self.only_runs_checks)
            # Between `git stash` and `git stash pop` a check sees other files, though none has changed in the end.
            if check.edit_may_follow and (self.may_have_changed_files or check.edit_may_precede):
                yield check, CheckRun(run.command)
            else:
                yield check, run
