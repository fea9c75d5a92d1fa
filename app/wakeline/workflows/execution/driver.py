"""Carrying a flow's turn on: each step that the machine needs is taken, recorded, and only then given to it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from wakeline.core import events as e
from wakeline.core.errors import StorageError, WakelineError
from wakeline.core.flow_state import MAIN, FlowState
from wakeline.core.plans import MOST_STEPS
from wakeline.core.text import count
from wakeline.core.values import Json, Place, Step
from wakeline.engine.gate import Gate
from wakeline.engine.loop import drive
from wakeline.engine.review.reviewer import review_turn
from wakeline.engine.runtime import Runtime
from wakeline.policy import budgets
from wakeline.providers.protocol import ModelError
from wakeline.workflows.definition.pin_values import NodeError, as_json, as_object
from wakeline.workflows.definition.program import Program
from wakeline.workflows.execution import interrupted_calls, results, steps
from wakeline.workflows.interpreter import needs
from wakeline.workflows.interpreter.machine import FlowError, Machine, Strand

Broadcast = Callable[[Json, tuple[str, ...]], tuple[str, ...]]  # an event and its keys; gives the sessions reached

_QUIET = needs.Breath, needs.Fact, needs.Emit  # Before these the nodes that have passed need not be told of.
_TELL_EVERY = 5000  # nodes
_LOOK_EVERY_S = 0.25  # at the clock, which may jump, and for a pause


def envelope(event_id: str, name: str, scope: str, session: str, payload: object, emitter: Json) -> Json:
    return {
        "event_id": event_id,
        "name": name,
        "scope": scope,
        "session_id": session,
        "payload": as_json(payload if isinstance(payload, dict) else {} if payload is None else {"value": payload}),
        "emitted_at": datetime.now(UTC).isoformat(),
        "emitter": emitter,
    }


class Driver:
    """One for a session."""

    def __init__(self, runtime: Runtime, choose_model: steps.ChooseModel, broadcast: Broadcast) -> None:
        self.waits_for_timers = True
        self._runtime, self._choose_model, self._broadcast = runtime, choose_model, broadcast
        self._machine: Machine | None = None
        self._considered: set[str] = set()  # the threads whose question has been looked at again

    @property
    def _flow(self) -> FlowState:
        assert self._runtime.state.flow
        return self._runtime.state.flow

    def machine(self) -> Machine:
        """Up to date with the ledger."""
        flow, journal = self._flow, self._runtime.journal
        if not self._machine or not self._machine.follow(flow):
            if flow.damaged or not (stored := journal.blobs.get(flow.run.program)):
                lost = "Some of its records were" if flow.damaged else "The stored copy of its flow was"
                raise FlowError(f"{lost} lost, so this run of {flow.run.name} cannot go on. Start it again.")
            program = Program.from_bytes(stored, is_agent=flow.run.is_agent)
            self._machine = Machine(flow, program, lambda text: journal.secrets.mask(text))
            self._machine.follow(flow)
        return self._machine

    async def caught_up(self, thread: str) -> Strand:
        """At the step that it is to take next, or at the node that failed."""
        strand = self.machine().strands[thread]
        try:
            while isinstance(strand.need(), needs.Breath):
                await asyncio.sleep(0)
        except FlowError:
            self._machine = None
        return strand

    async def drive(self) -> None:
        """Until the turn ends or waits. If it is cancelled, the caller settles what is open."""
        self._considered.clear()
        try:
            ending = await self._run()
        except budgets.BudgetSpentError as error:
            ending = e.TurnEnded("limit", str(error))
        except StorageError:
            raise
        except (WakelineError, ModelError) as error:
            for strand in self._machine.strands.values() if self._machine else ():
                self._tell(strand)
            ending, self._machine = e.TurnEnded("failed", str(error)), None  # A generator that has raised is spent.
        if ending:
            self._runtime.append(ending)

    async def _run(self) -> e.TurnEnded | None:
        runtime = self._runtime
        while not (finished := self._flow.finished):
            await asyncio.sleep(0)
            runtime.controls.answered.clear()
            if runtime.controls.pause_wanted:
                return e.TurnEnded("paused")
            if runtime.state.planning and not (self._flow.passed or self._flow.results.last):
                if not await self._offer_plan():
                    return None
            elif (
                not await self._move() and not runtime.controls.pause_wanted and not runtime.controls.answered.is_set()
            ):
                timers = [datetime.fromisoformat(wait.until) for wait in self._flow.waits.values() if wait.until]
                if runtime.state.pending or not timers or not self.waits_for_timers:
                    return None
                with suppress(TimeoutError):
                    async with asyncio.timeout(min((min(timers) - datetime.now(UTC)).total_seconds(), _LOOK_EVERY_S)):
                        await runtime.controls.answered.wait()
        await runtime.services.checkpoints.follow_jobs()
        while runtime.state.settings.review and (turn := runtime.state.turn) and not turn.reviewed:
            while runtime.state.calls:  # the check
                await Gate(runtime, drive).advance()
                if runtime.state.pending:
                    return None
            await self._choose_model()
            await review_turn(runtime, runtime.state.turn or turn)
        if finished.success:
            return e.TurnEnded("completed")
        why = as_object(finished.output).get("error")
        return e.TurnEnded("failed", f"{self._flow.run.name} ended without success" + (f": {why}" if why else "."))

    async def _offer_plan(self) -> bool:
        """In plan mode a flow's plan is its nodes. Whether that has been accepted."""
        runtime, run = self._runtime, self._flow.run
        labels = [label for _, label in run.outline][:MOST_STEPS]
        place = Place(0, "call", run.id, run.flow, "", run.name)
        if not runtime.state.subagent(MAIN):
            runtime.journal.append(e.NodeStarted(place), MAIN)
        try:
            if not await steps.call(runtime, MAIN, needs.Call("update_plan", {"todos": labels}, own=True)):
                return False
        except NodeError:
            raise FlowError(f"The plan was not accepted, so {run.name} did not run.") from None
        runtime.append(e.PlanUpdated(tuple(map(Step, labels)), accepted=True))
        return True

    async def _move(self) -> bool:
        """Take the first step that can be taken. False if every thread waits."""
        strands = self.machine().strands
        for strand in strands.values():
            need = strand.need()
            quiet = not need.call if isinstance(need, needs.Work) else isinstance(need, _QUIET)
            if not quiet or strand.untold >= _TELL_EVERY or strand.has_news:
                self._tell(strand)
            try:
                if isinstance(need, needs.Breath) or (need and await self._take(strand, need)):
                    return True
            except (StorageError, FlowError):
                raise
            except (NodeError, WakelineError) as error:
                raise strand.failure(error) from None
            if interrupted_calls.holds_the_run(self._runtime.state.subagent(strand.thread)):
                return False
        if (output := strands[MAIN].output) is None or self._runtime.state.waits:
            return False
        at_an_end_node = strands[MAIN].run.node.type == "on_flow_end"
        self._runtime.append(results.finished(output, self._flow, at_an_end_node=at_an_end_node))
        return True

    def _tell(self, strand: Strand) -> None:
        if strand.untold:
            self._runtime.journal.append(strand.tell(), strand.thread)

    async def _take(self, strand: Strand, need: needs.Step) -> bool:
        """Whether it now has its result."""
        journal, place = self._runtime.journal, strand.place
        result: Json | None
        match need:
            case needs.Fact():
                result = need.result
            case needs.Work(call=None):
                result = await need.do(self._runtime)
            case needs.Emit():
                journal.append(self._emitted(place, need), strand.thread)
                return True
            case needs.Timer() | needs.Listen():
                result = self._wait(strand, need)
            case _:
                result = await self._work(strand, need)
        if result is not None:
            journal.append(e.NodeFinished(place, result), strand.thread)
        return result is not None

    def _emitted(self, place: Place, need: needs.Emit) -> e.EventEmitted:
        emitter = {"run_id": place.run, "workflow_id": place.flow, "node_id": place.node}
        event = envelope(f"{place.run}-event{place.step}", need.name, need.scope, need.session, need.payload, emitter)
        keys = tuple(needs.event_key(need.scope, need.scope_id, name) for name in (need.name, "*"))
        stays = need.scope == "run" or need.scope_id == self._flow.run.session
        elsewhere = () if stays else self._broadcast(self._runtime.journal.secrets.mask_all(event), keys)
        return e.EventEmitted(place, event, self._flow.waiting_for(keys), elsewhere)

    def _wait(self, strand: Strand, need: needs.Timer | needs.Listen) -> Json | None:
        now = datetime.now(UTC)
        if not (wait := self._flow.waits.get(strand.thread)):
            if isinstance(need, needs.Listen):
                wait = e.NodeWaited(strand.place, need.key, idle=need.idle)
            else:
                try:
                    wait = e.NodeWaited(strand.place, until=need.at or (now + timedelta(0, need.seconds)).isoformat())
                except OverflowError:
                    raise NodeError("That is longer than anyone can wait.") from None
            if wait.key or datetime.fromisoformat(wait.until) > now:
                self._runtime.journal.append(wait, strand.thread)
        return {"timestamp": now.isoformat()} if wait.until and datetime.fromisoformat(wait.until) <= now else None

    async def _work(self, strand: Strand, need: needs.Call | needs.Work | needs.Consult) -> Json | None:
        runtime, thread = self._runtime, strand.thread
        opened = runtime.state.subagent(thread)
        if not opened or opened.step != strand.place.step:
            runtime.journal.append(self._opening(strand.place, need), thread)
        elif opened.state.status == "interrupted":
            runtime.journal.append(e.TurnResumed(), thread)
        elif opened.state.pending and thread in self._considered:
            return None
        self._considered.add(thread)
        if isinstance(need, needs.Call):
            return await steps.call(runtime, thread, need)
        if isinstance(need, needs.Work):
            assert need.call
            return await steps.own_work(runtime, thread, need, need.call)
        return await steps.consult(runtime, thread, need, self.machine().prepared, self._choose_model)

    def _opening(self, place: Place, need: needs.Call | needs.Work | needs.Consult) -> e.NodeStarted:
        state = self._runtime.state
        assert state.turn
        if not isinstance(need, needs.Consult):
            return e.NodeStarted(place)
        if reason := budgets.exceeded(self._runtime.setup.config.budgets, state.turn.spent):
            raise budgets.BudgetSpentError(reason)
        if (taken := state.turn.spent.steps) >= state.settings.max_iterations:
            raise budgets.BudgetSpentError(f"The run stopped after {count(taken, 'model node')}, its --max-iterations.")
        blobs = {as_object(each).get("$artifact") for each in need.attachments if isinstance(each, dict)}
        sent = (record.event for record in reversed(state.history) if blobs)
        message = next((each for each in sent if isinstance(each, e.MessageSent)), e.MessageSent(""))
        images = tuple(each for each in message.images if each.blob in blobs)
        return e.NodeStarted(place, need.prompt, images, tuple(each for each in message.files if each.blob in blobs))
