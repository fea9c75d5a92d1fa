"""A session's flows: starting one, and what reaches it from outside while it runs or waits."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from wakeline.config.models.skipped_settings import why_not_to_guess
from wakeline.core import events as e
from wakeline.core.commands import RunFlow
from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.json_values import brief
from wakeline.core.state import State
from wakeline.core.text import one_line, some_of, to_json
from wakeline.core.values import FlowRun, Json
from wakeline.engine.runtime import Runtime
from wakeline.host.session.audience import Audience
from wakeline.host.session.configurator import Configurator
from wakeline.host.session.preparation import Preparation
from wakeline.host.session.turns import Turns
from wakeline.host.session.work import Work
from wakeline.host.storage import flow_runs
from wakeline.host.workspace.checkout import Checkout
from wakeline.ledger import inbox
from wakeline.ledger.store import Store
from wakeline.workflows.catalogue.library import Library
from wakeline.workflows.command_line import inputs
from wakeline.workflows.definition.graph import AGENT_INTERFACE
from wakeline.workflows.definition.program import Program, as_agent
from wakeline.workflows.execution import run_start
from wakeline.workflows.execution.driver import Driver

_READ_INBOX_EVERY_S = 0.25
_MOST_PINS_NAMED = 20
_LONGEST_MESSAGE = 500  # characters


class Flows:
    def __init__(
        self,
        *,
        runtime: Runtime,
        checkout: Checkout,
        store: Store,
        audience: Audience,
        configurator: Configurator,
        preparation: Preparation,
        work: Work,
        turns: Turns,
        waits_for_timers: bool,
    ) -> None:
        self._runtime = runtime
        self._journal = runtime.journal
        self._checkout = checkout
        self._store = store
        self._audience = audience
        self._configurator = configurator
        self._preparation = preparation
        self._work = work
        self._turns = turns
        self.driver = Driver(runtime, self._require_model, self._broadcast)
        self.driver.waits_for_timers = waits_for_timers
        self._inbox_watcher: asyncio.Task[None] | None = None

    @property
    def _state(self) -> State:
        return self._journal.state

    # Finding

    def _library(self, flows_dir: Path | None = None) -> Library:
        return Library(self._checkout.root, trusted=self._checkout.trusted, flows_dir=flows_dir)

    async def listing(self, interface: str = "") -> dict[str, str]:
        """Return the description of each flow that can be run by name."""
        return await asyncio.to_thread(lambda: self._library().listing(interface))

    async def find_agent(self, reference: str) -> Program:
        """Return the flow as an agent, or raise UsageError."""
        return as_agent(await asyncio.to_thread(lambda: self._library().find(reference, AGENT_INTERFACE)))

    # Starting

    async def start(self, command: RunFlow, advice: str = "") -> None:
        """Begin a turn with the flow. `advice` says where to set what one of our flags would, if the input has one."""
        program = await asyncio.to_thread(lambda: self._library(command.flows_dir).find(command.reference))
        input_data = inputs.gather_input(command.input_json, command.params, command.words, program.pins, advice)
        await self._preparation.get_ready(needs_model=False)
        self._warn_of_unknown_pins(program, input_data)
        if program.calls_a_model:
            self._runtime.services.worker.warm_up()
        if self._needs_model_at_once(program):
            await self._require_model()
        shown = (f"{name}={to_json(brief(value, self._journal.secrets.mask))}" for name, value in input_data.items())
        text = one_line(" ".join(["Run the flow", program.root.name, *shown]), _LONGEST_MESSAGE)
        run = await run_start.prepare_run(self._runtime, program, input_data)
        await self._turns.begin(e.MessageSent(text, flow=run))

    async def for_message(self, message: e.MessageSent) -> FlowRun:
        """Return a run of the flow that is the session's agent."""
        program = await self.find_agent(self._state.settings.agent)
        await self.find_model(program)
        input_data = run_start.agent_input(self._runtime, program, message)
        return await run_start.prepare_run(self._runtime, program, input_data, is_agent=True)

    async def find_model(self, program: Program) -> None:
        """Look for a model for an agent's variables. It may do without, since the flow may name one of its own."""
        if program.calls_a_model:
            with suppress(UsageError):
                await self._require_model()

    def rerun_of(self, run: FlowRun) -> FlowRun:
        """Return a new run with the same flows and input."""
        return replace(run, id=f"{self._journal.id}-{self._state.seq + 1}")

    def _warn_of_unknown_pins(self, program: Program, input_data: Json) -> None:
        unknown = [name for name in input_data if name not in (*program.pins, "context")]
        if program.pins and unknown:
            pins = some_of(program.pins, _MOST_PINS_NAMED)
            self._audience.tell(f"The flow has no pin {some_of(unknown)}. Its pins are {pins}.", "warning")

    def _needs_model_at_once(self, program: Program) -> bool:
        """Tell whether the model must be settled, or its lack reported, before any node runs."""
        takes_a_model = "provider" in program.pins or "model" in program.pins
        if self._state.settings.model_named and (program.calls_a_model or takes_a_model):
            return True
        return program.calls_a_model and bool(why_not_to_guess(self._checkout.config))

    async def _require_model(self) -> None:
        if not (self._state.settings.provider and self._state.settings.model):
            await self._configurator.choose_model()

    # Running

    async def drive(self) -> None:
        self.watch_inbox()
        await asyncio.to_thread(flow_runs.attach, self._store, self._checkout.root, self._journal.id)
        await self.driver.drive()

    def deliver(self, event: Json, keys: tuple[str, ...]) -> bool:
        """Give the run an event, and tell whether anything waited for it.

        The run goes on once it is resumed, or at once if it is at work.
        """
        flow = self._state.flow
        woken = flow.waiting_for(keys) if flow else ()
        if not woken:
            return False
        first_thread, _ = woken[0]
        self._journal.append(e.EventEmitted(None, event, woken), first_thread)
        self._runtime.controls.answered.set()
        return True

    async def carry_on(self) -> None:
        """Set the run to work after an event. One that the user has stopped keeps the event, and stays stopped."""
        if not self._work.is_running and self._state.status in ("running", "waiting"):
            await self._turns.resume()

    def _broadcast(self, event: Json, keys: tuple[str, ...]) -> tuple[str, ...]:
        """Post the event to the other runs that wait for it, and return their ids. This waits for the disk."""
        others = [other for other in flow_runs.waiting_for(self._store, keys) if other != self._journal.id]
        for other in others:
            inbox.send(self._store.folder_of(other), event["event_id"], inbox.EmitEvent(event, keys))
        return tuple(others)

    # Requests from other processes

    async def read_inbox(self) -> bool:
        """Act on what other processes have posted, and tell whether there is now more to do."""
        is_woken = False
        for pending in await asyncio.to_thread(inbox.pending, self._journal.folder):
            if pending.request and self._has_unfinished_run():
                is_woken |= await self._act_on(pending.request)
            await asyncio.to_thread(self._journal.sync)  # The request is kept until its record is on the disk.
            await asyncio.to_thread(pending.path.unlink, missing_ok=True)
        return is_woken

    def watch_inbox(self) -> None:
        """Keep reading the inbox for as long as the run is unfinished."""
        if not self._inbox_watcher or self._inbox_watcher.done():
            self._inbox_watcher = asyncio.create_task(self._keep_reading_inbox())

    def close(self) -> None:
        if self._inbox_watcher:
            self._inbox_watcher.cancel()

    def _has_unfinished_run(self) -> bool:
        turn = self._state.turn
        return bool(turn and turn.flow and turn.unfinished)

    async def _act_on(self, request: inbox.Request) -> bool:
        match request:
            case inbox.EmitEvent(event, keys):
                return self.deliver(event, keys)
            case inbox.SteerRun("pause"):
                self._turns.pause()
            case inbox.SteerRun("unpause"):
                self._turns.lift_pause()
                return True
            case inbox.SteerRun("cancel"):
                await self._turns.stop("cancelled")
        return False

    async def _keep_reading_inbox(self) -> None:
        is_woken = False
        while self._has_unfinished_run():
            await asyncio.sleep(_READ_INBOX_EVERY_S)
            try:
                is_woken |= await self.read_inbox()
                if is_woken and not self._work.is_running:
                    is_woken = False
                    await self.carry_on()
            except (WakelineError, OSError) as error:
                self._audience.warn(str(error))
