"""One turn from a script."""

import asyncio
import shlex
import signal
import sys
import threading
from dataclasses import dataclass, replace
from typing import Literal

from wakeline.core import events as e
from wakeline.core.answers import Answer, Approve, Deny, Reply, choice_lines, reply_to
from wakeline.core.codec import line_of
from wakeline.core.commands import Interrupt, Resume, SessionCommand, Submit
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.live import Update
from wakeline.core.state import State, Turn
from wakeline.core.text import for_terminal, to_json
from wakeline.core.values import BUILT_IN_AGENTS, Json, Usage
from wakeline.headless.piped import StandardInput
from wakeline.host.console.progress import ProgressLog, Verbosity
from wakeline.host.console.terminal import Terminal
from wakeline.host.display import reports
from wakeline.host.display.approval_text import describe_approval
from wakeline.host.front_end import FrontEnd
from wakeline.host.handle.handle import SessionHandle, SessionUpdate, Switched
from wakeline.host.handle.updates import Progressed, Recorded
from wakeline.host.host import Host
from wakeline.host.launch import Launch
from wakeline.host.session.attachments import largest_bytes
from wakeline.host.shared import StartedWorker
from wakeline.host.slash.registry import is_built_in

Decision = Literal["approve", "deny"]

EXIT_CODES = {"completed": 0, "failed": 1, "waiting": 3, "limit": 4, "interrupted": 130}
EXIT_REVIEW_NOT_PASSED = 5
_EMPTY_PIPE = b"(The pipe was empty. If the message is about piped text, say that none came. Otherwise ignore this.)"


@dataclass(frozen=True, slots=True)
class FlowOptions:
    """What the `flow` commands add to a job."""

    start: SessionCommand | None = None  # None carries on the run that there is.
    verbosity: Verbosity = "default"
    waits_for_timers: bool = False
    answer: str | None = None  # to the question that is pending at the start


@dataclass(frozen=True, slots=True)
class Job:
    prompt: str | None  # None finishes the session's unfinished turn.
    output: Literal["text", "json", "events"] = "text"
    decision: Decision | None = None  # for the approval that is pending at the start
    takes_stdin: bool = False  # as an attachment
    flow: FlowOptions | None = None


def run_headless(launch: Launch, job: Job, worker: StartedWorker | None) -> int:
    return asyncio.run(_Run(launch, job, worker).run())


def _result_without_turn(session: SessionHandle, text: str, error: str | None = None) -> Json:
    status = "failed" if error else "completed"
    return reports.turn_result(session.id, State()) | {"status": status, "response": text, "error": error}


class _Run:
    def __init__(self, launch: Launch, job: Job, worker: StartedWorker | None) -> None:
        self._job = job
        self._log = ProgressLog(job.flow.verbosity if job.flow else "default")
        self._terminal = Terminal.find()
        self._launch = launch
        self._host = Host(launch.host_options, notify=self._log.notice, worker=worker)
        self._session: SessionHandle | None = None
        self._signal: signal.Signals | None = None
        self._reader_gone = False
        self._input = StandardInput(self._log.line)

    async def run(self) -> int:
        work = asyncio.create_task(self._work())
        self._cancel_on_signals(work)
        try:
            overrides = await work
        except asyncio.CancelledError:
            overrides = {"status": "interrupted"}
            if self._session and not self._session.is_closed and self._signal == signal.SIGINT:
                await self._session.send(Interrupt())
        except StorageError as error:
            overrides = {"status": "failed", "error": str(error)}
            self._log.line(str(error))
        finally:
            await self._host.close()
            self._log.clear()
            if self._terminal:
                self._terminal.close()
        return self._report(overrides)

    def _cancel_on_signals(self, work: "asyncio.Task[Json]") -> None:
        if threading.current_thread() is not threading.main_thread():
            return
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            is_ignored = signal.getsignal(number) == signal.SIG_IGN  # as under nohup
            if number == signal.SIGINT or not is_ignored:
                asyncio.get_running_loop().add_signal_handler(number, self._on_signal, number, work)

    def _on_signal(self, number: signal.Signals, work: "asyncio.Task[Json]") -> None:
        self._signal = self._signal or number
        work.cancel()

    async def _open(self) -> SessionHandle:
        options = self._launch.session_options
        if self._job.flow:
            options = replace(options, waits_for_timers=self._job.flow.waits_for_timers)
        front_end = FrontEnd(confirm=self._terminal.confirm if self._terminal else None, labels_choices=True)
        session = await self._host.open(options, front_end)
        self._follow(session)
        return session

    def _follow(self, session: SessionHandle) -> None:
        self._session = session
        records = session.records()
        self._log.catch_up(records[: session.records_at_opening])
        for record in records[session.records_at_opening :]:
            self._show(record, session.state)
        session.subscribe(self._on_update)
        if not session.is_working and (lines := reports.open_calls(session.state)):
            self._log.line("\n  ".join(["Where the turn stopped:", *lines]))

    def _on_update(self, update: SessionUpdate) -> None:
        """Show what happens. Announcements come from the host itself, as some cannot wait for the session to open."""
        match update:
            case Recorded(change, state) | Progressed(change, state):
                self._show(change, state)
            case Switched(handle):
                self._follow(handle)

    def _show(self, update: Update, state: State) -> None:
        self._log.show(update, state)
        if self._job.output == "events" and isinstance(update, e.Record) and not self._reader_gone:
            assert self._session
            try:
                print(line_of(self._session.printable(update)), flush=True)
            except OSError:
                self._reader_gone = True

    async def _work(self) -> Json:
        """Do the job, and return the fields of the result that the session's state does not give."""
        session = await self._open()
        if self._job.flow and self._job.flow.start:
            await session.send(self._job.flow.start)
        elif self._job.prompt is None:
            await self._carry_on(session)
        elif result := await self._submit(session, self._job.prompt):
            return result
        await self._see_turn_through()
        return {}

    async def _submit(self, session: SessionHandle, prompt: str) -> Json | None:
        """Submit the prompt. Return the whole result, unless that is a turn's."""
        if self._job.takes_stdin and not is_built_in(prompt):
            await self._attach_piped(session)
        try:
            outcome = await session.send(Submit(prompt))
        except StorageError as error:  # No turn has begun, so the last one's result would mislead.
            self._log.line(str(error))
            return _result_without_turn(self._current, "", str(error))
        session = self._current
        if outcome.started_side_job:
            return await self._side_job_result(session)
        if not outcome.started_turn and not session.is_working:
            return _result_without_turn(session, outcome.text)
        if outcome.switched_to:
            self._require_turn(session)
        return None

    @property
    def _current(self) -> SessionHandle:
        """The session that is followed now, which a command may have switched to."""
        assert self._session
        return self._session

    async def _see_turn_through(self) -> None:
        """Wait for the turn, and answer what it asks for as long as someone can."""
        session = self._current
        while True:
            work = await session.idle()
            if work.failure:
                raise StorageError(work.failure)
            asked = session.state.pending if session.state.status == "waiting" else None
            self._log.clear()
            answer = await self._answer(asked) if asked else None
            if not answer:
                return
            await session.send(answer)

    async def _answer(self, asked: e.ApprovalRequested | e.QuestionAsked) -> Answer | None:
        """Get an answer. Lines that are piped to a `flow` command answer its questions, but never approve anything."""
        if self._job.flow and isinstance(asked, e.QuestionAsked):
            line = await self._input.answer_to(asked.question)
            if line is not None:
                return Reply(asked.call_id, line)
        return await self._terminal.answer(asked) if self._terminal else None

    async def _attach_piped(self, session: SessionHandle) -> None:
        data = await self._input.attachment(largest_bytes())
        if data is None:
            return
        if data.strip():
            await session.files.attach_piped(data)
            return
        self._log.line("Standard input was empty. If you piped a command's output in, that command printed nothing.")
        if session.state.settings.agent in BUILT_IN_AGENTS:  # A flow would take the note for its input.
            await session.files.attach_piped(_EMPTY_PIPE)

    async def _side_job_result(self, session: SessionHandle) -> Json:
        before = session.state
        self._log.outcome_follows = True
        work = await session.idle()
        if work.failure:
            self._log.line(work.failure)
        result = _result_without_turn(session, work.report, work.failure)
        after = session.state
        events = (record.event for record in session.records() if record.seq > before.seq)
        usages = (event.usage for event in events if isinstance(event, e.ModelOutcome))
        result["usage"] = reports.usage_result(sum(usages, Usage()))
        if after.review and after.review is not before.review:
            result["review"] = reports.review_result(after.review)
        return result

    def _require_turn(self, session: SessionHandle) -> Turn:
        turn = session.state.turn
        if turn and turn.status == "cancelled" and self._job.flow:
            raise UsageError(f"Run {session.id} was cancelled, so it cannot go on.")
        if not turn or turn.status == "cancelled":
            raise UsageError("That session has no unfinished turn. Send it a message with --resume and --prompt.")
        return turn

    async def _carry_on(self, session: SessionHandle) -> None:
        turn = self._require_turn(session)
        asked = session.state.pending
        answer = self._job.flow.answer if self._job.flow else None
        if answer is not None:
            if not isinstance(asked, e.QuestionAsked):
                raise UsageError("That run is not asking a question, so there is nothing for --answer to answer.")
            await session.send(reply_to(asked, answer))
        elif asked and self._job.decision:
            await session.send(Approve(asked.call_id) if self._job.decision == "approve" else Deny(asked.call_id))
        elif turn.unfinished:
            await session.send(Resume())

    def _report(self, overrides: Json) -> int:
        """Print the result, and return the exit code."""
        session = self._session
        is_command_result = "session_id" in overrides  # It is complete, and has nothing of the session's last turn.
        state = session.state if session and not is_command_result else State()
        result = reports.turn_result(session.id if session else "", state) | overrides
        status = result["status"]
        has_ended = status == "completed" or state.status == "cancelled" or (state.flow and state.flow.finished)
        if session and not is_command_result and not has_ended:
            self._log.line(self._next_step(session, status))
        self._print_result(result, is_command_result=is_command_result)
        # An earlier review, of a turn that has now been finished without one, says nothing about this run.
        review_counts = is_command_result or state.settings.review or bool(state.turn and state.turn.reviewed)
        review = result.get("review")
        if status == "completed" and review_counts and review and not review["passed"]:
            self._log.line(reports.review_failure(review))
            return EXIT_REVIEW_NOT_PASSED
        return EXIT_CODES[status]

    def _print_result(self, result: Json, *, is_command_result: bool) -> None:
        response = result["response"]
        match self._job.output:
            case "json":
                print(to_json(result))
            case "text" if response:
                is_on_screen = sys.stdout.isatty() and self._log.has_just_shown(response)
                if not is_on_screen:
                    print(for_terminal(response).strip("\n"))
            case "events" if response and is_command_result:  # No event holds a command's response.
                self._log.line(response)

    def _next_step(self, session: SessionHandle, status: str) -> str:
        """Say what an unfinished turn waits for, and how to carry it on."""
        state = session.state
        reason = _why_stopped(state, status)
        if self._launch.no_state:
            return f"{reason}Nothing was saved, because of --no-state."
        if not state.turn:
            return f"{reason}Nothing was saved."
        command = _resume_command(state, status, self._launch.resume_arguments(session.id))
        return f"{reason}The session is saved. To carry on: {command}"


def _why_stopped(state: State, status: str) -> str:
    asked = state.pending
    if isinstance(asked, e.QuestionAsked):
        asker = "flow" if state.flow else "model"
        choices = "".join(f"{line}\n" for line in choice_lines(asked))
        return f"The {asker} asks: {asked.question}\n{choices}"
    if asked and status == "waiting":
        return f"Approval is needed: {describe_approval(asked)}\n"
    return "It is paused. " if state.status == "paused" else ""


def _resume_command(state: State, status: str, session_arguments: str) -> str:
    flow = state.flow
    resume = f"wakeline {'flow' if flow else 'sessions'} resume {session_arguments}"
    if isinstance(state.pending, e.QuestionAsked):
        return f"{resume} --answer TEXT" if flow else f"wakeline --resume {session_arguments} --prompt ANSWER"
    if status != "waiting":
        return resume
    if state.pending:
        return f"{resume} --approve (or --deny)"
    if not flow or not flow.awaited:
        return resume
    if key := flow.awaited[-1].key:
        return f"wakeline flow emit {session_arguments} --wait-key {shlex.quote(key)} --payload-json JSON"
    return f"{resume} --wait-until"
