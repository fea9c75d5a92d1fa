"""What a turn did, by its events alone. Nothing that the model says counts."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from wakeline.core import events as e
from wakeline.core.text import count, dollars, one_line, short_count, some_of
from wakeline.core.values import Delta, Usage
from wakeline.core.versions import can_be_reversed, is_of_a_file, netted, verb

_MOST_FILES = 8
_MOST_COMMANDS = 5
_LETTERS = {"created": "A", "changed": "M", "deleted": "D"}
_ENDINGS = {"interrupted": "interrupted", "may_have_run": "may have run", "not_run": "never ran"}
# The time up to one of these was spent working, and not waiting for the user or lying closed.
_ENDS_WORK = (e.ModelRequested, e.ModelReplied, e.ModelFailed, e.ReplyCut, e.CallStarted, e.FilesChanged)
_CHECK = re.compile(
    r"(?:(?:\w+=\S*|env|time|timeout \S+|npx|bunx|(?:uv|poetry|pdm|hatch|pipenv) run|(?:bundle|pnpm) exec|(?:ba)?sh) )*"
    r"(?:\S*/)?(?:python[\d.]* (?:-\w )*?(?:-m )?(?:\S*/)?)?"
    r"(?:pytest|unittest|doctest|tox|nox|mypy|pyright|ruff check|flake8|pylint|py_compile|jest|vitest|mocha|eslint|tsc"
    r"|rspec|rubocop|phpunit|ctest|shellcheck|pre-commit|golangci-lint|node --test|manage\.py test|make$"
    r"|(?:run_?|\w+_)?(?:tests?|checks?|lint)\w*\.(?:py|sh)"
    r"|(?:make|just|npm|pnpm|yarn|bun|deno|cargo|go|dotnet|mvnw?|gradlew?|swift|mix|rake|bazel|zig)(?: run| -\S+)* "
    r"(?:test|check|lint|build|vet|clippy|typecheck|verify|compile))\b"
)
_ONLY_TELLS = re.compile(r" (?:--version|--help|-h|--collect-only|--co|--dry-run|--list\S*|install)(?!\S)")


def is_a_check(command: str) -> bool:
    """Whether it runs a well-known test runner, linter or build."""
    unquoted = re.sub(r"'[^']*'" + r'|"[^"]*"', "''", command.partition("<<")[0][:5000])
    simple = (" ".join(each.split())[:300] for each in re.split(r"[;&|()\n]", unquoted))
    return any(_CHECK.match(each) and not _ONLY_TELLS.search(each) for each in simple)


@dataclass
class _Command:
    text: str
    is_check: bool
    ending: str = "running"
    ok: bool = True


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
                self.refusals.append(f"{event.outcome.capitalize()}: {one_line(self._calls[event.call_id][0], 80)}")
            case e.CallStarted() if event.tool.startswith("execute_") and event.call_id in self._calls:
                text, configured = self._calls[event.call_id]
                is_check = configured or (event.tool == "execute_command" and is_a_check(text))
                self.commands[event.call_id] = _Command(
                    text if event.tool == "execute_command" else event.summary, is_check
                )
                self.checks += [self.commands[event.call_id]] * is_check
            case e.CallStarted(effect="mcp"):
                self.commands[event.call_id] = _Command(event.summary, False)
            case e.FilesChanged():
                self._files_changed(event)
            case e.JobStarted() if event.call_id in self.commands:
                self._jobs[event.number] = self.commands[event.call_id]
                self._jobs[event.number].ending = f"running as job {event.number}"
            case e.JobEnded(exit_code=code) if job := self._jobs.get(event.number):
                job.ending, job.ok = "stopped" if code is None else f"exit {code}", not code
            case e.CallFinished(exit_code=code) if (
                command := self.commands.get(event.call_id)
            ) and command.ending == "running":
                command.ending = f"exit {code}" if code is not None else _ENDINGS.get(event.outcome, event.outcome)
                command.ok = event.outcome == "ok"
            case e.TurnEnded() if not record.thread and (self.files or self.commands or self.refusals):
                return "\n".join([self._totals(), *self._file_lines(), *self._command_lines(), *self._verdict()])
        return ""

    def _files_changed(self, event: e.FilesChanged) -> None:
        self.files = netted(self.files, event.changes)
        self.unrecorded |= event.unrecorded
        maker = self.commands.get(event.call_id)
        if any(map(is_of_a_file, event.changes)) and not (maker and maker.is_check):
            self.checks = []

    def _totals(self) -> str:
        files, usage = [each for each in self.files.values() if is_of_a_file(each)], self.usage
        counted = [each.lines for each in files if each.lines]
        lines = f" +{sum(each[0] for each in counted):,} -{sum(each[1] for each in counted):,}" * (
            len(counted) == len(files) > 0
        )
        minutes, seconds = divmod(round(self.seconds), 60)
        parts = [
            f"{count(len(files), 'file')} changed{lines}"
            if files or self.unrecorded
            else "No file changed" + " here" * self.remote,
            count(len(self.commands), "command") * bool(self.commands),
            f"{'~' * usage.estimated}{short_count(usage.input_tokens)} in {short_count(usage.output_tokens)} out",
            dollars(usage.cost_usd) * bool(usage.cost_usd),
            f"{minutes} min {seconds} s" if minutes else f"{seconds} s" if seconds else "under 1 s",
        ]
        return " · ".join(filter(None, parts))

    def _file_lines(self) -> list[str]:
        files = sorted(filter(is_of_a_file, self.files.values()), key=lambda delta: delta.shown)
        lines = [
            f"{_LETTERS[verb(delta)]} {one_line(delta.shown, 200)}"
            + "  +{} -{}".format(*delta.lines or (0, 0)) * any(delta.lines)
            for delta in files[:_MOST_FILES]
        ]
        lost = [one_line(delta.shown) for delta in self.files.values() if not can_be_reversed(delta)]
        return [
            *lines,
            *[f"… and {count(len(files) - _MOST_FILES, 'more file')}"] * (len(files) > _MOST_FILES),
            *[f"Changed beyond rewinding: {some_of(lost, 5)}"] * bool(lost),
            *["What commands changed was not recorded."] * self.unrecorded,
        ]

    def _command_lines(self) -> list[str]:
        commands = list(self.commands.values())
        earlier, refusals = commands[:-_MOST_COMMANDS], list(dict.fromkeys(self.refusals))
        failed = f", of which {sum(not each.ok for each in earlier)} failed" * any(not each.ok for each in earlier)
        return [
            *[f"… {count(len(earlier), 'earlier command')}{failed}"] * bool(earlier),
            *(f"$ {one_line(each.text, 80)}  ({each.ending})" for each in commands[-_MOST_COMMANDS:]),
            *refusals[:_MOST_COMMANDS],
            *[f"… and {len(refusals) - _MOST_COMMANDS} more refused"] * (len(refusals) > _MOST_COMMANDS),
        ]

    def _verdict(self) -> list[str]:
        if not any(map(is_of_a_file, self.files.values())):
            return []
        latest = {each.text: each for each in self.checks}.values()
        if not (ended := [each for each in latest if not each.ending.startswith("running")]):
            return ["No check ran after the last edit."]
        failed = [each for each in ended if not each.ok]
        named = some_of([one_line(each.text, 50) for each in failed or ended], 3)
        return [f"A check {'failed' if failed else 'passed'} after the last edit: {named}"]


def _in_words(tool: str, arguments: dict[str, object]) -> str:
    main = arguments.get("command", arguments.get("cmd")) if tool == "execute_command" else None
    return main if isinstance(main, str) else f"{tool} {next(iter(arguments.values()), '')}"
