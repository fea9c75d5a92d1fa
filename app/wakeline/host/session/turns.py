"""Beginning, pausing, resuming and stopping a session's turns, and the work that it does between them."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Protocol

from wakeline.core import events as e
from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.state import State
from wakeline.core.terminal import Terminal
from wakeline.core.values import BUILT_IN_AGENTS, FlowRun, Status, ToolCall
from wakeline.engine.call_traces import Traces, find_traces
from wakeline.engine.calls import hooks
from wakeline.engine.disk import open_ledger
from wakeline.engine.loop import deliver_queued, drive, run_users_command
from wakeline.engine.model.fallback import end_fallback
from wakeline.engine.recovery import settle_all
from wakeline.engine.runtime import Runtime
from wakeline.host.session.configurator import Configurator
from wakeline.host.session.disk_writer import DiskWriter
from wakeline.host.session.modes import Modes
from wakeline.host.session.preparation import Preparation
from wakeline.host.session.side_commands import SideCommands
from wakeline.host.session.work import Work
from wakeline.providers.protocol import ModelError
from wakeline.tools.builtin.execute_command import EXECUTE_COMMAND

SideJob = Callable[[Runtime], Awaitable[str | None]]  # It returns its report.


class FlowRunner(Protocol):
    """What carries out a turn in place of the loop, when that turn is a flow's."""

    async def for_message(self, message: e.MessageSent) -> FlowRun: ...

    async def drive(self) -> None: ...


class Turns:
    def __init__(
        self,
        *,
        runtime: Runtime,
        modes: Modes,
        configurator: Configurator,
        preparation: Preparation,
        work: Work,
        side_commands: SideCommands,
        disk: DiskWriter,
        flows: Callable[[], FlowRunner],
    ) -> None:
        self._runtime = runtime
        self._journal = runtime.journal
        self._modes = modes
        self._configurator = configurator
        self._preparation = preparation
        self._work = work
        self._side_commands = side_commands
        self._disk = disk
        self._flows = flows
        self._status_if_cancelled: Status | None = "interrupted"  # None leaves the turn as it stands.

    @property
    def _state(self) -> State:
        return self._journal.state

    @property
    def is_under_way(self) -> bool:
        """Whether the work is a turn, and not a summary, a review or a command that the user asked for."""
        return self._work.is_running and self._state.status in ("running", "waiting")

    # Beginning

    async def prepare_message(self, message: e.MessageSent) -> e.MessageSent:
        """Return the message with the run that it starts, if the agent is a flow. Otherwise find a model."""
        if self._state.settings.agent not in BUILT_IN_AGENTS:
            return replace(message, flow=await self._flows().for_message(message))
        if not self._state.prepared:
            await self._configurator.choose_model()
        return message

    async def begin(self, message: e.MessageSent) -> None:
        await open_ledger(self._journal)
        traces = await self._traces_while_idle()
        turn = self._state.turn
        abandoned_flow = turn.flow if turn and turn.unfinished else None
        settle_all(self._runtime, traces, "the user sent a new message instead")
        deliver_queued(self._runtime)
        if abandoned_flow and abandoned_flow.awaited:
            name = abandoned_flow.run.name
            self._journal.append(e.NoticeShown(f"The flow {name} no longer waits, as a new turn begins."))
        self._modes.end_turn()
        self._journal.append(message)
        self.start_work()

    async def _traces_while_idle(self) -> Traces:
        self._work.require_idle()
        traces = await find_traces(self._runtime)
        self._work.require_idle()
        return traces

    async def resume(self) -> None:
        self._require_unfinished_turn()
        await self._preparation.get_ready(needs_model=not self._state.flow)
        self._require_unfinished_turn()  # Another front end may have cancelled it meanwhile.
        if self._state.status != "waiting":
            self._journal.append(e.TurnResumed())
        self.start_work()

    def _require_unfinished_turn(self) -> None:
        if not self._state.turn or not self._state.turn.unfinished:
            raise UsageError("There is no unfinished turn to resume.")

    def start_work(self) -> None:
        """Carry the turn on from where the ledger has it. The session must be ready and idle."""
        self._start(self._run_turn)

    # Pausing

    def pause(self) -> None:
        """Stop after the current step, or at once if the turn is not under way."""
        if self.is_under_way:
            self._runtime.controls.pause_wanted = True
        elif not self._state.turn or not self._state.turn.unfinished:
            raise UsageError("Nothing is running.")
        elif self._state.status != "paused":
            self._journal.append(e.TurnEnded("paused"))
            self._disk.update_index_soon()

    def lift_pause(self) -> None:
        """Take a pause back, without setting the turn to work."""
        self._runtime.controls.pause_wanted = False
        if not self._work.is_running and self._state.status in ("paused", "interrupted"):
            self._journal.append(e.TurnResumed())
            self._disk.update_index_soon()

    async def unpause(self) -> None:
        """Take a pause back, and carry the turn on unless it waits for something."""
        if self._work.is_running:
            self.lift_pause()
        elif self._state.status != "waiting":
            await self.resume()

    # Stopping

    async def stop(self, status: Status = "interrupted") -> None:
        """End the turn now. One that is "interrupted" can be resumed; one that is "cancelled" cannot."""
        await self._cancel_work(status)
        traces = await find_traces(self._runtime)
        await self._cancel_work(status)  # Another front end may have carried the turn on meanwhile.
        turn = self._state.turn
        if turn and (turn.status in ("running", "waiting") or (status == "cancelled" and turn.unfinished)):
            self._end_turn(status, traces)
            self._disk.update_index_soon()

    async def suspend(self) -> None:
        """Stop the work, and leave the turn open for a later process to carry on."""
        await self._cancel_work(None)

    async def end_for_rewind(self) -> None:
        """End the turn and close every call, as a rewind needs."""
        self._work.require_idle()
        self._side_commands.require_none()
        await self.stop()
        settle_all(self._runtime, await self._traces_while_idle(), "the user rewound the session instead")
        self._modes.end_turn()

    async def _cancel_work(self, status: Status | None) -> None:
        if self._work.is_running:
            self._status_if_cancelled = status
            await self._work.cancel()

    def _end_turn(self, status: Status, traces: Traces) -> None:
        settle_all(self._runtime, traces, f"the user {status} the turn")
        self._journal.append(e.TurnEnded(status))
        if status == "cancelled":
            self._modes.end_turn()

    # Outside turns

    async def run_command(self, command: str, terminal: Terminal | None = None) -> None:
        """Run the user's own shell command. It passes the rules, and the model is shown it with the next request.

        An empty one hands the terminal to a command that is already running.
        """
        if not command.strip():
            if terminal and self._runtime.services.jobs.hand_over(terminal):
                return
            raise UsageError("Put a command after the !, as in !git status.")
        if not self._work.is_running:
            await self._preparation.get_ready(needs_model=False)
        await open_ledger(self._journal)
        if self._work.is_running or self._state.waits or self._state.status == "paused":
            self._work.require_open()
            self._side_commands.start(self._call_for(command, terminal))
            return
        traces = await self._traces_while_idle()
        if self._state.status == "running":  # A crash left it so.
            self._end_turn("interrupted", traces)
        settle_all(self._runtime, traces, "the user ran a command instead")
        self._journal.append(e.CommandTyped(self._call_for(command, terminal)))
        self._start(partial(self._run_side_job, run_users_command))

    def _call_for(self, command: str, terminal: Terminal | None) -> ToolCall:
        """Make the call for a command that is about to be recorded, and note which terminal it may borrow."""
        call_id = f"u{self._state.seq + 1:08x}"
        if terminal:
            self._runtime.controls.terminals[call_id] = terminal
        return ToolCall(call_id, EXECUTE_COMMAND.name, {"command": command.strip()})

    async def start_side_job(self, job: SideJob, *, needs_model: bool = True) -> None:
        """Start work outside any turn, which Esc interrupts like one."""
        await self._preparation.get_ready(needs_model=needs_model)
        if self._state.status == "running":  # A crash left it so.
            self._journal.append(e.TurnEnded("interrupted"))
        if needs_model and self._state.status in ("completed", "cancelled", "failed"):
            end_fallback(self._runtime)
        self._start(partial(self._run_side_job, job))

    # What the task runs

    def _start(self, job: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            try:
                await job()
            except asyncio.CancelledError:
                await self._record_interruption()

        self._work.start(run)

    async def _record_interruption(self) -> None:
        status = self._status_if_cancelled
        if status and self._state.status in ("running", "waiting"):
            self._end_turn(status, await find_traces(self._runtime))
        elif any(call.typed for call in self._state.calls):
            settle_all(self._runtime, await find_traces(self._runtime), "the user interrupted it")
        elif status:
            self._journal.append(e.NoticeShown("Interrupted."))

    async def _run_turn(self) -> None:
        is_flow = self._state.flow is not None
        if is_flow:
            await self._flows().drive()
        else:
            await drive(self._runtime)
        # A flow takes no message in mid-run, so all that were queued are for the next turn.
        staying_queued = () if is_flow and self._state.status == "completed" else self._state.queued
        await hooks.turn_end(self._runtime)
        if self._state.status == "completed":
            self._modes.end_turn()
        if self._state.queued != staying_queued:
            await self._send_queued()

    async def _run_side_job(self, job: SideJob) -> None:
        self._work.report = ""
        try:
            self._work.report = await job(self._runtime) or ""
        except ModelError as error:
            raise WakelineError(error.message) from None
        await self._send_queued()

    async def _send_queued(self) -> None:
        """Begin a turn with the first message that was typed while no turn could take it."""
        if not self._state.queued:
            return
        traces = await find_traces(self._runtime)
        if not self._state.queued:  # It was taken back meanwhile.
            return
        seq, queued = self._state.queued[0]
        settle_all(self._runtime, traces, "the user sent a new message instead")
        self._modes.end_turn()
        self._journal.append(await self.prepare_message(e.MessageSent(queued.text, queued.images, queued.files)))
        self._journal.append(e.MessageTakenBack(seq))
        await self._run_turn()
