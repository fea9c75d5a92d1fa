"""A session's flows: starting one, and what reaches it from outside while it runs or waits."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from wakeline.config.skipped_settings import why_not_to_guess
from wakeline.core import events as e
from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.text import one_line, some_of, to_json
from wakeline.core.values import FlowRun, Json
from wakeline.host.storage import flow_runs
from wakeline.ledger import inbox
from wakeline.workflows.catalogue.library import Library
from wakeline.workflows.definition.graph import AGENT_INTERFACE
from wakeline.workflows.definition.pin_values import brief
from wakeline.workflows.definition.program import Program, as_agent
from wakeline.workflows.execution import first_input
from wakeline.workflows.execution.driver import Driver

if TYPE_CHECKING:
    from wakeline.host.session.session import Session

_LOOK_EVERY_S = 0.25


class Flows:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self.driver = Driver(session.runtime, self._have_model, self._broadcast)
        self._watching: asyncio.Task[None] | None = None

    def library(self, flows_dir: Path | None = None) -> Library:
        return Library(self._session.project.root, trusted=self._session.project.trusted, flows_dir=flows_dir)

    async def find(self, reference: str, interface: str = "", flows_dir: Path | None = None) -> Program:
        """Raises UsageError."""
        return await asyncio.to_thread(lambda: self.library(flows_dir).find(reference, interface))

    async def agent(self, reference: str) -> Program:
        """Raises UsageError."""
        return as_agent(await self.find(reference, AGENT_INTERFACE))

    async def for_message(self, message: e.MessageSent) -> FlowRun:
        """A run of the flow that is the session's agent."""
        runtime = self._session.runtime
        program = await self.agent(runtime.state.settings.agent)
        await self.find_model(program)
        return first_input.begin(runtime, program, first_input.agent_input(runtime, program, message), is_agent=True)

    async def find_model(self, program: Program) -> None:
        """For an agent's variables. It may do without, since the flow may name a model of its own."""
        if program.calls_a_model:
            with suppress(UsageError):
                await self._have_model()

    def again(self, run: FlowRun) -> FlowRun:
        """With the same flows and input."""
        return replace(run, id=f"{self._session.journal.id}-{self._session.state.seq + 1}")

    async def start(self, program: Program, given: Json) -> None:
        session = self._session
        await session.get_ready(needs_model=False)
        if unknown := [name for name in given if program.pins and name not in (*program.pins, "context")]:
            session.tell(
                f"The flow has no pin {some_of(unknown)}. Its pins are {some_of(program.pins, 20)}.", "warning"
            )
        if program.calls_a_model:
            session.host.worker.warm_up()
        if session.state.settings.model_named and (program.calls_a_model or {"provider", "model"} & set(program.pins)):
            await self._have_model()
        elif program.calls_a_model and why_not_to_guess(session.project.config):
            await self._have_model()  # If there is none, that is said before any node runs.
        shown = (f"{name}={to_json(brief(value, session.journal.secrets.mask))}" for name, value in given.items())
        text = one_line(" ".join(["Run the flow", program.root.name, *shown]), 500)
        session.begin(e.MessageSent(text, flow=first_input.begin(session.runtime, program, given)))

    async def _have_model(self) -> None:
        if not (self._session.state.settings.provider and self._session.state.settings.model):
            await self._session.choose_model()

    async def drive(self) -> None:
        session = self._session
        flow_runs.attach(session.host.store, session.project.root, session.journal.id)
        self.watch()
        await self.driver.drive()

    def deliver(self, event: Json, keys: tuple[str, ...]) -> bool:
        """Whether anything waited for it. The run goes on once it is resumed, or at once if it is at work."""
        session, flow = self._session, self._session.state.flow
        if not flow or not (woken := flow.waiting_for(keys)):
            return False
        session.journal.append(e.EventEmitted(None, event, woken), woken[0][0])
        session.runtime.controls.answered.set()
        return True

    def _broadcast(self, event: Json, keys: tuple[str, ...]) -> tuple[str, ...]:
        store = self._session.host.store
        others = [each for each in flow_runs.waiting_for(store, keys) if each != self._session.journal.id]
        for each in others:
            inbox.post(store.folder_of(each), event["event_id"], {"do": "emit", "event": event, "keys": keys})
        return tuple(others)

    def pause(self) -> None:
        session = self._session
        if session.working:
            session.runtime.controls.pause_wanted = True
        elif session.state.status != "paused":
            session.journal.append(e.TurnEnded("paused"))
            session.journal.update_index()

    def unpause(self) -> None:
        session = self._session
        session.runtime.controls.pause_wanted = False
        if not session.working and session.state.status in ("paused", "interrupted"):
            session.journal.append(e.TurnResumed())
            session.journal.update_index()

    async def carry_on(self) -> None:
        """After an event. A run that the user has stopped keeps the event, and stays stopped."""
        if not self._session.working and self._session.state.status in ("running", "waiting"):
            await self._session.resume()

    async def read_inbox(self) -> bool:
        """Whether there is now more to do."""
        woken = False
        for path, letter in inbox.letters(self._session.journal.folder):
            turn = self._session.state.turn
            match letter if turn and turn.flow and turn.unfinished else {}:
                case {"do": "emit", "event": dict(event), "keys": list(keys)}:
                    woken |= self.deliver(event, tuple(keys))
                case {"do": "pause"}:
                    self.pause()
                case {"do": "unpause"}:
                    self.unpause()
                    woken = True
                case {"do": "cancel"}:
                    await self._session.stop("cancelled")
            path.unlink(missing_ok=True)
        return woken

    def watch(self) -> None:
        """For letters from other processes, as long as the run is unfinished."""

        async def watch() -> None:
            woken = False
            while (turn := self._session.state.turn) and turn.flow and turn.unfinished:
                await asyncio.sleep(_LOOK_EVERY_S)
                try:
                    woken |= await self.read_inbox()
                    if woken and not self._session.working:
                        woken = False
                        await self.carry_on()
                except (WakelineError, OSError) as error:
                    self._session.warn(str(error))

        if not self._watching or self._watching.done():
            self._watching = asyncio.create_task(watch())

    def close(self) -> None:
        if self._watching:
            self._watching.cancel()
