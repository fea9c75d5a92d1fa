"""What a turn did, by its events alone. Nothing that the model says counts."""

from datetime import datetime
from typing import NamedTuple

from wakeline.core import events as e
from wakeline.core.costs import cost_text
from wakeline.core.state import SHELL_THREAD
from wakeline.core.text import count, duration_text, revealed_start, short_count, some_of
from wakeline.core.tool_traits import ToolKind
from wakeline.core.values import CheckRun, Delta, Json, ToolCall, Usage
from wakeline.core.versions import is_beyond_rewinding, is_git, is_of_a_file, net_changes, verb
from wakeline.engine.rewind.git_advice import describe_head_change
from wakeline.host.display.command_runs import CommandRun
from wakeline.host.display.items import describe_call
from wakeline.host.display.model_text import fallback_line
from wakeline.policy.shell.checks import find_checks
from wakeline.tools.traits import traits_of

_MOST_FILES = 8
_MOST_COMMANDS = 5
_STATUS_LETTERS = {"created": "A", "changed": "M", "deleted": "D"}
_ENDINGS = {"may_have_run": "may have run", "not_run": "never ran"}


class Receipts:
    """Takes a session's records one by one, and makes a receipt at the end of each turn."""

    def __init__(self) -> None:
        self._turn = _TurnActivity()
        self._previous_time: datetime | None = None

    @property
    def files(self) -> dict[str, Delta]:
        """The net changes of the latest turn, by path."""
        return self._turn.files

    def add(self, record: e.Record) -> str:
        """Take in a record. Return the receipt if it ends a turn that did something, and "" otherwise."""
        if record.thread == SHELL_THREAD:  # The user's own commands are no work of the turn's.
            return ""
        event = record.event
        time = datetime.fromisoformat(record.time)
        if self._previous_time and _ends_work(event):
            self._turn.worked_s += (time - self._previous_time).total_seconds()
        self._previous_time = time
        if isinstance(event, e.MessageSent):
            self._turn = _TurnActivity()
        elif isinstance(event, e.TurnEnded) and not record.thread:
            return self._turn.receipt()
        else:
            self._turn.add(event)
        return ""


def _ends_work(event: e.Event) -> bool:
    """Tell whether the time up to this event was spent working, and not waiting for the user or lying closed."""
    match event:
        case e.ModelRequested() | e.ModelReplied() | e.ModelFailed() | e.ReplyCut() | e.CallStarted():
            return True
        case e.FilesChanged():
            return not event.recovered
        case e.CallFinished() | e.HookFinished():
            return bool(event.duration_s)
    return False


class _ProposedCall(NamedTuple):
    text: str
    is_configured_check: bool


class _TurnActivity:
    def __init__(self) -> None:
        self.files: dict[str, Delta] = {}
        self.worked_s = 0.0
        self._usage = Usage()
        self._proposed: dict[str, _ProposedCall] = {}  # by call id
        self._commands: dict[str, CommandRun] = {}  # by call id
        self._jobs: dict[int, CommandRun] = {}  # by number
        self._checks_since_edit: list[CommandRun] = []
        self._refusals: list[str] = []
        self._fallbacks: list[str] = []
        self._certain_paths: set[str] = set()  # This turn is known to have changed these.
        self._doubtful_paths: set[str] = set()  # Someone else may have changed these.
        self._has_unrecorded_changes = False
        self._used_executor = False

    # Taking in events

    def add(self, event: e.Event) -> None:
        match event:
            case e.ModelReplied():
                self._usage += event.usage
                for call in event.calls:
                    self._note_proposed(call)
            case e.ModelFailed() | e.ReplyCut():
                self._usage += event.usage
            case e.ModelFellBack(repeats=False):
                self._fallbacks.append(revealed_start(fallback_line(event), 200))
            case e.CallEdited() | e.CallNested() | e.NodeCalled():
                self._note_proposed(event.call)
            case e.CommandTyped(check=True):
                self._note_proposed(event.call, is_configured_check=True)
            case e.CallDecided(allowed=False) if proposed := self._proposed.get(event.call_id):
                self._refusals.append(f"{event.outcome.capitalize()}: {revealed_start(proposed.text, 80)}")
            case e.CallStarted():
                self._start_call(event)
            case e.CallFinished():
                self._finish_call(event)
            case e.FilesChanged():
                self._note_changes(event)
            case e.JobStarted() if command := self._commands.get(event.call_id):
                command.become_job(event.number)
                self._jobs[event.number] = command
            case e.JobEnded(exit_code=code) if job := self._jobs.get(event.number):
                ending = "stopped" if code is None else f"exit {code}"
                job.end(ending, ok=not code, exit_code=code, check_runs=event.checks)

    def _note_proposed(self, call: ToolCall, *, is_configured_check: bool = False) -> None:
        self._proposed[call.id] = _ProposedCall(_call_text(call.name, call.arguments), is_configured_check)

    def _start_call(self, event: e.CallStarted) -> None:
        if event.remote:
            self._used_executor = True
        proposed = self._proposed.get(event.call_id)
        traits = traits_of(event.tool)
        if proposed and traits.kind is ToolKind.SHELL:
            command = CommandRun(
                text=proposed.text,
                checks=find_checks(proposed.text, configured=proposed.is_configured_check),
                folder=event.folder,
                is_configured_check=proposed.is_configured_check,
                may_have_changed_files=bool(event.remote),
            )
            self._commands[event.call_id] = command
            if command.checks:
                self._checks_since_edit.append(command)
        elif (proposed and traits.runs_code) or event.effect in ("mcp", "command"):
            self._commands[event.call_id] = CommandRun(event.summary)

    def _finish_call(self, event: e.CallFinished) -> None:
        command = self._commands.get(event.call_id)
        if not command or not command.is_running or command.job_number is not None:
            return
        code = event.exit_code
        ending = _ENDINGS.get(event.outcome, event.outcome) if code is None else f"exit {code}"
        command.end(ending, ok=event.outcome == "ok", exit_code=code, check_runs=event.checks)

    def _note_changes(self, event: e.FilesChanged) -> None:
        self.files = net_changes(self.files, event.changes)
        self._has_unrecorded_changes |= event.unrecorded
        for delta in event.changes:
            if delta.doubtful:
                self._doubtful_paths.add(delta.path)
            else:
                self._certain_paths.add(delta.path)
        command = self._commands.get(event.call_id)
        changed_a_file = any(map(is_of_a_file, event.changes))
        if command and (changed_a_file or event.unrecorded):
            command.may_have_changed_files = True
        if not changed_a_file:
            return
        # A hook's changes come under the call that it follows, which has ended by then.
        if not command or not command.is_running:
            self._checks_since_edit = []
        elif not command.only_runs_checks:
            self._checks_since_edit = [check for check in self._checks_since_edit if check is command]

    # Writing the receipt

    def receipt(self) -> str:
        if not (self.files or self._commands or self._refusals or self._fallbacks):
            return ""
        work = [*self._file_lines(), *self._command_lines(), *self._refusal_lines(), *self._verdict()]
        return "\n".join([self._totals(), *self._fallbacks, *work])

    def _totals(self) -> str:
        usage = self._usage
        parts = [self._file_totals()]
        if self._commands:
            parts.append(count(len(self._commands), "command"))
        about = "~" if usage.estimated else ""
        parts.append(f"{about}{short_count(usage.input_tokens)} in {short_count(usage.output_tokens)} out")
        if cost := cost_text(usage):
            parts.append(cost)
        parts.append(duration_text(self.worked_s))
        return " · ".join(parts)

    def _file_totals(self) -> str:
        changed = [delta for delta in self.files.values() if is_of_a_file(delta)]
        own = [delta for delta in changed if delta.path in self._certain_paths]
        if own or self._has_unrecorded_changes:
            return f"{count(len(own), 'file')} changed{self._line_totals(own)}"
        if changed:
            return "No change is known to be this turn's"
        return "No file changed here" if self._used_executor else "No file changed"

    def _line_totals(self, deltas: list[Delta]) -> str:
        """Return the numbers of lines added and removed, if they are known for every file."""
        if not deltas or any(not delta.lines or self._doubt_about(delta) for delta in deltas):
            return ""
        added = sum(delta.lines[0] for delta in deltas)
        removed = sum(delta.lines[1] for delta in deltas)
        return f" +{added:,} -{removed:,}"

    def _doubt_about(self, delta: Delta) -> str:
        if delta.path not in self._doubtful_paths:
            return ""
        return "may not all be this turn's" if delta.path in self._certain_paths else "may not be this turn's"

    def _file_lines(self) -> list[str]:
        deltas = self.files.values()
        files = sorted(filter(is_of_a_file, deltas), key=lambda delta: delta.shown)
        moved = [revealed_start(f"{delta.shown} to {delta.moved_to}") for delta in deltas if delta.moved_to]
        lost = [self._describe_loss(delta) for delta in deltas if is_beyond_rewinding(delta)]
        lines = [self._file_line(delta) for delta in files[:_MOST_FILES]]
        if moved:
            lines.append(f"Moved: {some_of(moved, 5)}")
        if len(files) > _MOST_FILES:
            lines.append(f"… and {count(len(files) - _MOST_FILES, 'more file')}")
        if lost:
            lines.append(f"Changed beyond rewinding: {some_of(lost, 5)}")
        if self._has_unrecorded_changes:
            lines.append("What commands changed was not recorded.")
        return lines

    def _describe_loss(self, delta: Delta) -> str:
        in_git = describe_head_change(delta) if is_git(delta.path) else ""
        details = "; ".join(filter(None, [in_git, self._doubt_about(delta)]))
        name = revealed_start(delta.shown.rstrip("/"))
        return f"{name} ({details})" if details else name

    def _file_line(self, delta: Delta) -> str:
        line = f"{_STATUS_LETTERS[verb(delta)]} {revealed_start(delta.shown, 200)}"
        if doubt := self._doubt_about(delta):
            return f"{line}  ({doubt})"
        if not any(delta.lines):
            return line
        added, removed = delta.lines
        return f"{line}  +{added} -{removed}"

    def _command_lines(self) -> list[str]:
        commands = list(self._commands.values())
        lines = []
        if earlier := commands[:-_MOST_COMMANDS]:
            line = f"… {count(len(earlier), 'earlier command')}"
            failures = sum(not command.ok for command in earlier)
            lines.append(f"{line}, of which {failures} failed" if failures else line)
        for command in commands[-_MOST_COMMANDS:]:
            lines.append(f"$ {revealed_start(command.text, 80)}  ({command.status})")
        return lines

    def _refusal_lines(self) -> list[str]:
        refusals = list(dict.fromkeys(self._refusals))
        lines = refusals[:_MOST_COMMANDS]
        if len(refusals) > _MOST_COMMANDS:
            lines.append(f"… and {len(refusals) - _MOST_COMMANDS} more refused")
        return lines

    def _verdict(self) -> list[str]:
        if not any(map(is_of_a_file, self.files.values())):
            return []
        runs = self._latest_check_runs()
        if not runs:
            return ["No check ran after the last edit."]
        if failed := [run for run in runs if run.exit_code]:
            return [f"A check failed after the last edit: {_name_checks(failed)}"]
        lines = []
        if unknown := [run for run in runs if run.exit_code is None]:
            lines.append(f"No verdict after the last edit: {_name_checks(unknown)}")
        if passed := [run for run in runs if run.exit_code == 0]:
            lines.append(f"A check passed after the last edit: {_name_checks(passed)}")
        return lines

    def _latest_check_runs(self) -> list[CheckRun]:
        """Return the checks since the last edit. One that is run again in the same folder replaces itself."""
        latest: dict[tuple[str, ...], CheckRun] = {}
        for command in self._checks_since_edit:
            for check, run in command.check_results():
                key = (command.folder, *check.after_cd, run.command)
                if run.exit_code is not None or key not in latest:
                    latest[key] = run
        return list(latest.values())


def _name_checks(runs: list[CheckRun]) -> str:
    return some_of([revealed_start(run.command, 50) for run in runs], 3)


def _call_text(tool: str, arguments: Json) -> str:
    """Return a shell command as it is, and any other call in a few words."""
    command = arguments.get("command", arguments.get("cmd"))
    if traits_of(tool).kind is ToolKind.SHELL and isinstance(command, str):
        return command
    return describe_call(tool, arguments)
