"""Carrying a flow's turn on: each step that the machine needs is taken, recorded, and only then given to it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from wakeline.core import events as e
from wakeline.core.errors import StorageError, WakelineError
from wakeline.core.flow_state import MAIN_FLOW_THREAD, FlowState
from wakeline.core.json_values import as_json, as_object
from wakeline.core.text import count
from wakeline.core.values import Attachment, Image, Json, Place
from wakeline.engine.calls.gate import Gate
from wakeline.engine.disk import wait_for_disk
from wakeline.engine.loop import drive
from wakeline.engine.review.reviewer import review_turn
from wakeline.engine.runtime import Runtime
from wakeline.policy import budgets
from wakeline.providers.protocol import ModelError
from wakeline.workflows.definition.program import Program, as_agent
from wakeline.workflows.errors import NODE_ERRORS, FlowError, NodeError
from wakeline.workflows.execution import interrupted_calls
from wakeline.workflows.execution.model_choice import ChooseModel
from wakeline.workflows.execution.model_steps import call_model
from wakeline.workflows.execution.plan_mode import offer_plan
from wakeline.workflows.execution.results import finishing_event
from wakeline.workflows.execution.step_runtime import StepRuntime
from wakeline.workflows.execution.tool_steps import call_tool
from wakeline.workflows.execution.work_steps import do_work
from wakeline.workflows.interpreter import needs
from wakeline.workflows.interpreter.flow_thread import FlowThread
from wakeline.workflows.interpreter.machine import Machine
from wakeline.workflows.loading.loader import program_from_bytes
from wakeline.workflows.nodes import NODES

# It sends an event to the other sessions that wait for one of the keys, and returns their ids.
Broadcast = Callable[[Json, tuple[str, ...]], tuple[str, ...]]

_GatedStep = needs.CallTool | needs.Work | needs.AskModel

_REPORT_EVERY_NODES = 5000
_LOOK_EVERY_S = 0.25  # at the clock, which may jump, and for a pause


def make_event(event_id: str, name: str, scope: str, session: str, payload: object, emitter: Json) -> Json:
    """Return an event as its listeners get it. Raises JsonValueError for a payload that is too large or deep."""
    if payload is None:
        payload = {}
    elif not isinstance(payload, dict):
        payload = {"value": payload}
    return {
        "event_id": event_id,
        "name": name,
        "scope": scope,
        "session_id": session,
        "payload": as_json(payload),
        "emitted_at": datetime.now(UTC).isoformat(),
        "emitter": emitter,
    }


class Driver:
    """Each session has one, which drives all its runs."""

    def __init__(self, runtime: Runtime, choose_model: ChooseModel, broadcast: Broadcast) -> None:
        self.waits_for_timers = True
        self._runtime = runtime
        self._choose_model = choose_model
        self._broadcast = broadcast
        self._machine: Machine | None = None
        self._building_machine = asyncio.Lock()
        self._tried_threads: set[str] = set()  # One that still waits for the user is tried only once in each `drive`.

    @property
    def _flow(self) -> FlowState:
        assert self._runtime.state.flow
        return self._runtime.state.flow

    async def drive(self) -> None:
        """Carry the turn on until it ends or waits. If this is cancelled, the caller settles what is open."""
        self._tried_threads.clear()
        try:
            ending = await self._run()
        except budgets.BudgetSpentError as error:
            ending = e.TurnEnded("limit", str(error))
        except StorageError:
            raise
        except (WakelineError, ModelError) as error:
            if self._machine:
                for thread in self._machine.threads.values():
                    self._report_nodes(thread)
            self._machine = None  # A generator that has raised cannot go on.
            ending = e.TurnEnded("failed", str(error))
        if ending:
            self._runtime.append(ending)

    async def caught_up(self, thread_name: str) -> FlowThread:
        """Return the thread, brought to the step that it is to take next, or to the node that failed."""
        machine = await self._ensure_machine()
        thread = machine.threads[thread_name]
        try:
            while isinstance(thread.next_need(), needs.YieldControl):
                await asyncio.sleep(0)
        except FlowError:
            self._machine = None
        return thread

    def _updated_machine(self) -> Machine | None:
        """Give the machine the ledger's new results and return it, or return None if a new one must be built."""
        if self._machine and self._machine.follow(self._flow):
            return self._machine
        return None

    async def _ensure_machine(self) -> Machine:
        journal = self._runtime.journal
        async with self._building_machine:
            while not (machine := self._updated_machine()):
                run = self._flow.run
                program = await asyncio.to_thread(self._read_program, self._flow)
                if self._flow.run is run:
                    # The journal's secrets are looked up each time, since they may be replaced while the run goes.
                    self._machine = Machine(self._flow, program, NODES, mask=lambda text: journal.secrets.mask(text))
        return machine

    def _read_program(self, flow: FlowState) -> Program:
        consequence = f"so this run of {flow.run.name} cannot go on. Start it again."
        if flow.damaged:
            raise FlowError(f"Some of its records were lost, {consequence}")
        stored = self._runtime.journal.blobs.get(flow.run.program)
        if not stored:
            raise FlowError(f"The stored copy of its flow was lost, {consequence}")
        program = program_from_bytes(stored)
        return as_agent(program) if flow.run.is_agent else program

    async def _run(self) -> e.TurnEnded | None:
        """Return how the turn ended, or None if it waits."""
        runtime = self._runtime
        controls = runtime.controls
        while not (finished := self._flow.finished):
            await asyncio.sleep(0)
            controls.answered.clear()
            if controls.pause_wanted:
                return e.TurnEnded("paused")
            has_begun = self._flow.passed or self._flow.results.last
            if not has_begun and (runtime.state.planning or runtime.state.has_plan_on_offer):
                if not await offer_plan(runtime, self._flow.run):
                    return None
                continue
            machine = self._updated_machine()
            if not machine:
                await self._ensure_machine()
                continue  # A pause may have been asked for meanwhile.
            moved = await self._take_next_step(machine)
            if moved or controls.pause_wanted or controls.answered.is_set():
                continue
            if not await self._sleep_towards_timer():
                return None

        await runtime.services.checkpoints.follow_jobs()
        if not await self._review():
            return None
        if finished.success:
            return e.TurnEnded("completed")
        reason = as_object(finished.output).get("error")
        failure = f"{self._flow.run.name} ended without success"
        return e.TurnEnded("failed", f"{failure}: {reason}" if reason else f"{failure}.")

    async def _sleep_towards_timer(self) -> bool:
        """Sleep for a moment, or until the next timer. Return False if the turn is to be left waiting instead."""
        deadlines = [datetime.fromisoformat(wait.until) for wait in self._flow.waits.values() if wait.until]
        if self._runtime.state.pending or not deadlines or not self.waits_for_timers:
            return False
        remaining_s = (min(deadlines) - datetime.now(UTC)).total_seconds()
        with suppress(TimeoutError):
            async with asyncio.timeout(min(remaining_s, _LOOK_EVERY_S)):
                await self._runtime.controls.answered.wait()
        return True

    async def _review(self) -> bool:
        """Review the finished run, if reviews are on. Return False while the project's check awaits approval."""
        runtime = self._runtime
        while runtime.state.settings.review and (turn := runtime.state.turn) and not turn.reviewed:
            while runtime.state.calls:
                await Gate(runtime, drive).advance()
                if runtime.state.pending:
                    return False
            await self._choose_model()
            await review_turn(runtime, runtime.state.turn or turn)
        return True

    async def _take_next_step(self, machine: Machine) -> bool:
        """Take the first step that can be taken, or finish the run. Return False if every thread waits."""
        for thread in machine.threads.values():
            need = thread.next_need()
            if not _is_instant(need) or thread.trail.unreported >= _REPORT_EVERY_NODES or thread.trail.has_first_visit:
                self._report_nodes(thread)
            if isinstance(need, needs.YieldControl):
                return True
            try:
                if need and await self._take_step(machine, thread, need):
                    return True
            except (StorageError, FlowError):
                raise
            except (*NODE_ERRORS, WakelineError) as error:
                raise thread.failure(error) from None
            if interrupted_calls.holds_the_run(self._runtime.state.subagent(thread.name)):
                return False
        main = machine.threads[MAIN_FLOW_THREAD]
        if main.output is None or self._runtime.state.waits:
            return False
        self._runtime.append(finishing_event(main.output, self._flow, last_node=main.run.node))
        return True

    def _report_nodes(self, thread: FlowThread) -> None:
        if thread.trail.unreported:
            self._runtime.journal.append(thread.trail.take_report(), thread.name)

    async def _take_step(self, machine: Machine, thread: FlowThread, need: needs.Step) -> bool:
        """Tell whether the step now has its result in the ledger."""
        journal = self._runtime.journal
        place = thread.place
        result: Json | None
        match need:
            case needs.Fact():
                result = need.result
            case needs.Work(judged_as=None):
                result = await need.do(self._runtime)
            case needs.Emit():
                journal.append(await self._emit(place, need), thread.name)
                return True
            case needs.Listen():
                if thread.name not in self._flow.waits:
                    journal.append(e.NodeWaited(place, need.key, idle=need.idle), thread.name)
                return False
            case needs.Timer():
                result = self._check_timer(thread, need)
            case _:
                result = await self._take_gated_step(machine, thread, need)
        if result is None:
            return False
        journal.append(e.NodeFinished(place, result), thread.name)
        return True

    async def _emit(self, place: Place, need: needs.Emit) -> e.EventEmitted:
        """Send the event to any other sessions that it is for, and return the record that wakes our own threads."""
        event = make_event(
            event_id=f"{place.run}-event{place.step}",
            name=need.name,
            scope=need.scope,
            session=need.session,
            payload=need.payload,
            emitter={"run_id": place.run, "workflow_id": place.flow, "node_id": place.node},
        )
        keys = tuple(needs.event_key(need.scope, need.scope_id, name) for name in (need.name, "*"))
        stays_here = need.scope == "run" or need.scope_id == self._flow.run.session
        elsewhere: tuple[str, ...] = ()
        if not stays_here:
            elsewhere = await wait_for_disk(
                partial(self._broadcast, self._runtime.journal.secrets.mask_all(event), keys)
            )
        return e.EventEmitted(place, event, woke=self._flow.waiting_for(keys), elsewhere=elsewhere)

    def _check_timer(self, thread: FlowThread, timer: needs.Timer) -> Json | None:
        """Return the timer's result if it is due. Otherwise see that the ledger has its deadline."""
        now = datetime.now(UTC)
        wait = self._flow.waits.get(thread.name)
        deadline = wait.until if wait else _deadline_of(timer, now)
        if deadline and datetime.fromisoformat(deadline) <= now:
            return {"timestamp": now.isoformat()}
        if not wait:
            self._runtime.journal.append(e.NodeWaited(thread.place, until=deadline), thread.name)
        return None

    async def _take_gated_step(self, machine: Machine, thread: FlowThread, need: _GatedStep) -> Json | None:
        """Begin or carry on a step that is a conversation on its thread. Return None while it waits."""
        runtime = self._runtime
        opened = runtime.state.subagent(thread.name)
        if not opened or opened.step != thread.place.step:
            if isinstance(need, needs.AskModel):
                self._check_budgets()
                runtime.journal.append(self._model_step_started(thread.place, need), thread.name)
            else:
                runtime.journal.append(e.NodeStarted(thread.place), thread.name)
        elif opened.state.status == "interrupted":
            runtime.journal.append(e.TurnResumed(), thread.name)
        elif opened.state.pending and thread.name in self._tried_threads:
            return None
        self._tried_threads.add(thread.name)

        match need:
            case needs.CallTool():
                return await call_tool(StepRuntime(runtime, thread.name), need)
            case needs.Work():
                return await do_work(runtime, thread.name, need)
            case needs.AskModel():
                return await call_model(
                    runtime, thread.name, need, known_models=machine.prepared, choose_model=self._choose_model
                )

    def _check_budgets(self) -> None:
        state = self._runtime.state
        assert state.turn
        spent = state.turn.spent
        if reason := budgets.reason_to_stop(self._runtime.setup.config.budgets, spent):
            raise budgets.BudgetSpentError(reason)
        if spent.steps >= state.settings.max_iterations:
            nodes = count(spent.steps, "model node")
            raise budgets.BudgetSpentError(f"The run stopped after {nodes}, its --max-iterations.")

    def _model_step_started(self, place: Place, need: needs.AskModel) -> e.NodeStarted:
        """Return the step's first event, with those attachments of the user's latest message that the node names."""
        blobs = {attachment.get("$artifact") for attachment in need.attachments if isinstance(attachment, dict)}

        def is_named(item: Image | Attachment) -> bool:
            return item.blob in blobs or (bool(item.original) and item.original in blobs)

        if blobs:
            for record in reversed(self._runtime.state.history):
                if isinstance(record.event, e.MessageSent):
                    images = tuple(image for image in record.event.images if is_named(image))
                    files = tuple(file for file in record.event.files if is_named(file))
                    return e.NodeStarted(place, need.prompt, images, files)
        return e.NodeStarted(place, need.prompt)


def _is_instant(need: needs.Step | needs.YieldControl | None) -> bool:
    """Tell whether the run goes straight on after this, so that the report of its nodes can wait."""
    if isinstance(need, needs.Work):
        return need.judged_as is None
    return isinstance(need, needs.YieldControl | needs.Fact | needs.Emit)


def _deadline_of(timer: needs.Timer, now: datetime) -> str:
    try:
        return timer.until or (now + timedelta(seconds=timer.seconds)).isoformat()
    except OverflowError:
        raise NodeError("That is longer than anyone can wait.") from None
