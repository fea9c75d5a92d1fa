"""What a turn did, by its events alone. Nothing that the model says counts."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from wakeline.core import events as e
from wakeline.core.checks import Check, remarks, runs_implied, verdict_of
from wakeline.core.text import count, dollars, revealed_start, short_count, some_of
from wakeline.core.values import CheckRun, Delta, Usage
from wakeline.core.versions import is_beyond_rewinding, is_git, is_of_a_file, net_changes, verb
from wakeline.engine.rewind.git_account import what_happened
from wakeline.policy.shell.checks import find_checks

_MOST_FILES = 8
_MOST_COMMANDS = 5
_LETTERS = {"created": "A", "changed": "M", "deleted": "D"}
_ENDINGS = {"interrupted": "interrupted", "may_have_run": "may have run", "not_run": "never ran"}
# The time up to one of these was spent working, and not waiting for the user or lying closed.
_ENDS_WORK = (e.ModelRequested, e.ModelReplied, e.ModelFailed, e.ReplyCut, e.CallStarted, e.FilesChanged)


def is_a_check(command: str) -> bool:
    """Tell whether a line runs a well-known test runner, linter or build."""
    return bool(find_checks(command))


@dataclass
class _Command:
    text: str
    checks: list[Check] = field(default_factory=list)
    folder: str = ""
    configured: bool = False  # it is the user's `check`
    ending: str = "running"
    ok: bool = True
    runs: tuple[CheckRun, ...] = ()  # of its checks, once it has ended
    may_have_changed_files: bool = False

    def end(self, ending: str, *, ok: bool, exit_code: int | None, runs: tuple[CheckRun, ...]) -> None:
        self.runs = runs or runs_implied(self.checks, exit_code)
        if self.configured and exit_code and verdict_of(self.runs) != "failed":
            self.checks, self.runs = [Check(self.text)], (CheckRun(self.text, exit_code),)
        self.ending = ". ".join([ending, *remarks(self.runs, exit_code)])
        self.ok = ok and verdict_of(self.runs) != "failed"

    @property
    def only_checks(self) -> bool:
        """Tell whether any files that it changed are only what checks leave behind."""
        return bool(self.checks) and not any(
            check.edits or check.edit_may_precede or check.edit_may_follow for check in self.checks
        )

    def standing_runs(self) -> Iterator[tuple[Check, CheckRun]]:
        """Give each check that ran. One that the line itself may have outdated by an edit has no exit code."""
        checks = iter(self.checks)
        for run in self.runs:
            check = next((each for each in checks if each.command == run.command), None)
            if check is None:
                check = Check(run.command, edit_may_follow=not self.only_checks)
            # Between `git stash` and `git stash pop` a check sees other files, though none has changed in the end.
            is_outdated = check.edit_may_follow and (self.may_have_changed_files or check.edit_may_precede)
            yield check, CheckRun(run.command) if is_outdated else run


@dataclass
class Receipts:
    """Give it each record in turn."""

    files: dict[str, Delta] = field(default_factory=dict)
    commands: dict[str, _Command] = field(default_factory=dict)  # by call
    refusals: list[str] = field(default_factory=list)
    checks: list[_Command] = field(default_factory=list)  # since the last edit
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0
    unrecorded: bool = False
    remote: bool = False  # something ran on an executor
    _certain: set[str] = field(default_factory=set)  # the paths that this turn is known to have changed
    _doubtful: set[str] = field(default_factory=set)  # those that someone else may have changed
    _calls: dict[str, tuple[str, bool]] = field(default_factory=dict)  # in words, and whether it is config's check
    _jobs: dict[int, _Command] = field(default_factory=dict)
    _time: datetime | None = None

    def add(self, record: e.Record) -> str:
        """Gives the receipt, if this ends a turn that did something."""
        event, before, self._time = record.event, self._time, datetime.fromisoformat(record.time)
        worked = isinstance(event, _ENDS_WORK) or (
            isinstance(event, e.CallFinished | e.HookFinished) and event.duration_s
        )
        if before and worked and not getattr(event, "recovered", False):
            self.seconds += (self._time - before).total_seconds()
        self.remote |= isinstance(event, e.CallStarted) and bool(event.remote)
        match event:
            case e.MessageSent():
                vars(self).update(vars(Receipts(_time=self._time)))
            case e.ModelReplied():
                self.usage += event.usage
                self._calls |= {call.id: (_in_words(call.name, call.arguments), False) for call in event.calls}
            case (
                e.CallEdited(call=call)
                | e.CallNested(call=call)
                | e.NodeCalled(call=call)
                | e.CommandTyped(call=call, check=True)
            ):
                self._calls[call.id] = _in_words(call.name, call.arguments), isinstance(event, e.CommandTyped)
            case e.CallDecided(allowed=False) if event.call_id in self._calls:
                self.refusals.append(
                    f"{event.outcome.capitalize()}: {revealed_start(self._calls[event.call_id][0], 80)}"
                )
            case e.CallStarted() if event.tool.startswith("execute_") and event.call_id in self._calls:
                self._command_started(event)
            case e.CallStarted(effect="mcp"):
                self.commands[event.call_id] = _Command(event.summary)
            case e.FilesChanged():
                self._files_changed(event)
            case e.JobStarted() if event.call_id in self.commands:
                self._jobs[event.number] = self.commands[event.call_id]
                self._jobs[event.number].ending = f"running as job {event.number}"
                self._jobs[event.number].may_have_changed_files = True  # No record says when a job does.
            case e.JobEnded(exit_code=code) if job := self._jobs.get(event.number):
                job.end("stopped" if code is None else f"exit {code}", ok=not code, exit_code=code, runs=event.checks)
            case e.CallFinished(exit_code=code) if (
                command := self.commands.get(event.call_id)
            ) and command.ending == "running":
                ending = f"exit {code}" if code is not None else _ENDINGS.get(event.outcome, event.outcome)
                command.end(ending, ok=event.outcome == "ok", exit_code=code, runs=event.checks)
            case e.TurnEnded() if not record.thread and (self.files or self.commands or self.refusals):
                return "\n".join([self._totals(), *self._file_lines(), *self._command_lines(), *self._verdict()])
        return ""

    def _command_started(self, event: e.CallStarted) -> None:
        text, configured = self._calls[event.call_id]
        if event.tool != "execute_command":
            self.commands[event.call_id] = _Command(event.summary)
            return
        command = _Command(text, find_checks(text, configured=configured), event.folder, configured)
        command.may_have_changed_files = bool(event.remote)
        self.commands[event.call_id] = command
        if command.checks:
            self.checks.append(command)

    def _files_changed(self, event: e.FilesChanged) -> None:
        self.files = net_changes(self.files, event.changes)
        self.unrecorded |= event.unrecorded
        for delta in event.changes:
            (self._doubtful if delta.doubtful else self._certain).add(delta.path)
        maker = self.commands.get(event.call_id)
        changed = any(map(is_of_a_file, event.changes))
        if maker and (changed or event.unrecorded):
            maker.may_have_changed_files = True
        # A hook's changes come under the call that it follows, which has ended by then.
        is_at_work = maker is not None and maker.ending.startswith("running")
        if changed and not (maker and is_at_work and maker.only_checks):
            self.checks = [each for each in self.checks if each is maker and is_at_work]

    def _doubt_about(self, delta: Delta) -> str:
        if delta.path not in self._doubtful:
            return ""
        return "may not all be this turn's" if delta.path in self._certain else "may not be this turn's"

    def _totals(self) -> str:
        changed = [each for each in self.files.values() if is_of_a_file(each)]
        files, usage = [each for each in changed if each.path in self._certain], self.usage
        counted = [each.lines for each in files if each.lines and not self._doubt_about(each)]
        lines = ""
        if files and len(counted) == len(files):
            lines = f" +{sum(each[0] for each in counted):,} -{sum(each[1] for each in counted):,}"
        if files or self.unrecorded:
            about_files = f"{count(len(files), 'file')} changed{lines}"
        elif changed:
            about_files = "No change is known to be this turn's"
        else:
            about_files = "No file changed here" if self.remote else "No file changed"
        minutes, seconds = divmod(round(self.seconds), 60)
        parts = [
            about_files,
            count(len(self.commands), "command") * bool(self.commands),
            f"{'~' * usage.estimated}{short_count(usage.input_tokens)} in {short_count(usage.output_tokens)} out",
            dollars(usage.cost_usd) * bool(usage.cost_usd),
            f"{minutes} min {seconds} s" if minutes else f"{seconds} s" if seconds else "under 1 s",
        ]
        return " · ".join(filter(None, parts))

    def _file_lines(self) -> list[str]:
        files = sorted(filter(is_of_a_file, self.files.values()), key=lambda delta: delta.shown)
        lines = [self._file_line(delta) for delta in files[:_MOST_FILES]]
        lost = [self._loss(delta) for delta in self.files.values() if is_beyond_rewinding(delta)]
        if moved := [revealed_start(f"{x.shown} to {x.moved_to}") for x in self.files.values() if x.moved_to]:
            lines.append(f"Moved: {some_of(moved, 5)}")
        return [
            *lines,
            *[f"… and {count(len(files) - _MOST_FILES, 'more file')}"] * (len(files) > _MOST_FILES),
            *[f"Changed beyond rewinding: {some_of(lost, 5)}"] * bool(lost),
            *["What commands changed was not recorded."] * self.unrecorded,
        ]

    def _loss(self, delta: Delta) -> str:
        in_git = what_happened(delta) if is_git(delta.path) else ""
        details = "; ".join(filter(None, [in_git, self._doubt_about(delta)]))
        name = revealed_start(delta.shown.rstrip("/"))
        return f"{name} ({details})" if details else name

    def _file_line(self, delta: Delta) -> str:
        line = f"{_LETTERS[verb(delta)]} {revealed_start(delta.shown, 200)}"
        if doubt := self._doubt_about(delta):
            return f"{line}  ({doubt})"
        return f"{line}  +{delta.lines[0]} -{delta.lines[1]}" if any(delta.lines) else line

    def _command_lines(self) -> list[str]:
        commands = list(self.commands.values())
        earlier, refusals = commands[:-_MOST_COMMANDS], list(dict.fromkeys(self.refusals))
        failed = f", of which {sum(not each.ok for each in earlier)} failed" * any(not each.ok for each in earlier)
        return [
            *[f"… {count(len(earlier), 'earlier command')}{failed}"] * bool(earlier),
            *(f"$ {revealed_start(each.text, 80)}  ({each.ending})" for each in commands[-_MOST_COMMANDS:]),
            *refusals[:_MOST_COMMANDS],
            *[f"… and {len(refusals) - _MOST_COMMANDS} more refused"] * (len(refusals) > _MOST_COMMANDS),
        ]

    def _verdict(self) -> list[str]:
        if not any(map(is_of_a_file, self.files.values())):
            return []
        latest: dict[tuple[str, ...], CheckRun] = {}  # A check that is run again in the same place replaces itself.
        for command in self.checks:
            for check, run in command.standing_runs():
                key = (command.folder, *check.after_cd, run.command)
                if run.exit_code is not None or key not in latest:
                    latest[key] = run
        if not latest:
            return ["No check ran after the last edit."]
        failed = [run for run in latest.values() if run.exit_code]
        passed = [run for run in latest.values() if run.exit_code == 0]
        unknown = [run for run in latest.values() if run.exit_code is None]
        if failed:
            return [f"A check failed after the last edit: {_named(failed)}"]
        lines = [f"No verdict after the last edit: {_named(unknown)}"] if unknown else []
        if passed:
            lines.append(f"A check passed after the last edit: {_named(passed)}")
        return lines


def _named(runs: list[CheckRun]) -> str:
    return some_of([revealed_start(run.command, 50) for run in runs], 3)


def _in_words(tool: str, arguments: dict[str, object]) -> str:
    main = arguments.get("command", arguments.get("cmd")) if tool == "execute_command" else None
    return main if isinstance(main, str) else f"{tool} {next(iter(arguments.values()), '')}"
