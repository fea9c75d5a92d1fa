"""An open session: its ledger, its runtime, and the parts that act on them."""

import logging
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from wakeline.core import events as e
from wakeline.core.errors import StorageError
from wakeline.core.live import ServersChanged
from wakeline.core.state import State
from wakeline.core.timeline import branch
from wakeline.engine.disk import wait_for_disk
from wakeline.engine.runtime import Controls, Runtime
from wakeline.engine.session.services import Services
from wakeline.engine.session.setup import Setup
from wakeline.host.changes.marks import ReviewMarks
from wakeline.host.display.liveness import Liveness
from wakeline.host.front_end import FrontEnd
from wakeline.host.options import SessionOptions
from wakeline.host.session.attachments import Attachments
from wakeline.host.session.audience import Audience
from wakeline.host.session.configurator import Configurator
from wakeline.host.session.disk_writer import DiskWriter
from wakeline.host.session.messages import Messages
from wakeline.host.session.modes import Modes
from wakeline.host.session.preparation import Preparation
from wakeline.host.session.previews import Previews, position
from wakeline.host.session.replays import Replays
from wakeline.host.session.side_commands import SideCommands
from wakeline.host.session.turns import Turns
from wakeline.host.session.work import Work
from wakeline.host.shared import SharedServices
from wakeline.host.workspace.checkout import Checkout
from wakeline.ledger.journal import Journal
from wakeline.policy.grants import parse_grant
from wakeline.tools.registry import TOOLS

if TYPE_CHECKING:  # Flows take a while to import, and most sessions run none.
    from wakeline.host.session.flows import Flows

log = logging.getLogger(__name__)


class Session:
    def __init__(
        self,
        *,
        shared: SharedServices,
        options: SessionOptions,
        checkout: Checkout,
        journal: Journal,
        is_idle_here: Callable[[str], bool],
    ) -> None:
        self.id = journal.id
        self.shared = shared
        self.options = options
        self.checkout = checkout
        self.journal = journal
        self.runtime = self._make_runtime()

        # Each part uses only those above it.
        self.audience = Audience(shared.announcer, self.id)
        self.disk = DiskWriter(journal, shared.store, self.audience.warn)
        self.attachments = Attachments(self.runtime)
        self.previews = Previews()
        self.review_marks = ReviewMarks()
        self.modes = Modes(journal)
        self.work = Work(self.runtime, self.disk)
        self.side_commands = SideCommands(self.runtime, self.audience, self.disk)
        self.configurator = Configurator(self.runtime, checkout, self.audience, self.modes)
        self.preparation = Preparation(
            runtime=self.runtime,
            checkout=checkout,
            shared=shared,
            audience=self.audience,
            modes=self.modes,
            configurator=self.configurator,
            work=self.work,
            side_commands=self.side_commands,
            flags=options.flags,
            is_idle_here=is_idle_here,
        )
        self.turns = Turns(
            runtime=self.runtime,
            modes=self.modes,
            configurator=self.configurator,
            preparation=self.preparation,
            work=self.work,
            side_commands=self.side_commands,
            disk=self.disk,
            flows=lambda: self.flows,
        )
        self.messages = Messages(
            runtime=self.runtime,
            audience=self.audience,
            attachments=self.attachments,
            configurator=self.configurator,
            preparation=self.preparation,
            work=self.work,
            turns=self.turns,
        )
        self.replays = Replays(self.runtime, self.preparation, self.disk)
        self._flows: Flows | None = None
        self._was_left_with_open_calls = bool(journal.state.calls or journal.state.subagents)

    def _make_runtime(self) -> Runtime:
        checkout = self.checkout
        controls = Controls(
            run_grants=[parse_grant(pattern, TOOLS, checkout.workspace) for pattern in checkout.access.allow]
        )
        setup = Setup(
            checkout.config, checkout.workspace, checkout.project.permissions, memory_key=str(checkout.project.folder)
        )
        services = Services(self.journal, self.shared.worker, setup)
        services.servers.on_change = self._on_servers_changed
        return Runtime(self.journal, setup, services, controls)

    @property
    def flows(self) -> "Flows":
        if not self._flows:
            from wakeline.host.session.flows import Flows

            self._flows = Flows(
                runtime=self.runtime,
                checkout=self.checkout,
                store=self.shared.store,
                audience=self.audience,
                configurator=self.configurator,
                preparation=self.preparation,
                work=self.work,
                turns=self.turns,
                waits_for_timers=self.options.waits_for_timers,
            )
        return self._flows

    @property
    def state(self) -> State:
        return self.journal.state

    @property
    def conversation(self) -> list[e.Record]:
        """The records since it was last cleared, with what compaction has archived."""
        return [record for record in branch(self.journal.records) if record.seq >= self.state.cleared_at]

    @property
    def position(self) -> str:
        """Where it stands. What a screen confirms is refused if this has changed since the screen showed it."""
        return position(self.id, self.journal.records)

    @property
    def liveness(self) -> Liveness:
        is_waking = isinstance(self.journal.records[-1].event, e.EventEmitted)  # A flow sets to work just after that.
        # The first work settles, or takes over, whatever an earlier process left open.
        owns_open_calls = self.work.has_started or not self._was_left_with_open_calls
        return Liveness(
            is_driven=self.work.is_running or is_waking,
            has_live_calls=owns_open_calls or bool(self.state.side_calls),
        )

    def attach(self, front_end: FrontEnd) -> None:
        self.audience.front_ends.append(front_end)
        self._follow_audience()

    def detach(self, front_end: FrontEnd) -> None:
        self.audience.front_ends.remove(front_end)
        self._follow_audience()

    async def close(self, *, leave_turn_open: bool = False) -> None:
        """Stop the work and the services. A pending approval stays pending, and a flow goes on waiting.

        `leave_turn_open` leaves a turn that is under way open too, instead of interrupted.
        """
        self.work.close()
        async with AsyncExitStack() as stack:  # It closes them from the last to the first, whatever fails.
            stack.callback(self.journal.close)
            stack.push_async_callback(wait_for_disk, self.journal.blobs.close)
            stack.push_async_callback(self.disk.flush)
            stack.push_async_callback(self.runtime.services.close)
            stack.push_async_callback(self.side_commands.stop)
            stack.push_async_callback(self.replays.stop)
            if self._flows:
                self._flows.close()
            if self.work.is_running:
                await self._stop_for_closing(leave_turn_open=leave_turn_open)

    async def _stop_for_closing(self, *, leave_turn_open: bool) -> None:
        try:
            if leave_turn_open or self.state.waits:
                await self.turns.suspend()
            else:
                await self.turns.stop()
        except StorageError as error:
            log.warning("The turn was left open: %s", error)

    def _follow_audience(self) -> None:
        # With no later message to use them in, the turn has to wait for servers that are still starting.
        self.runtime.services.servers.waits_for_start = not self.audience.stays_open
        self.runtime.controls.someone_to_ask = self.audience.has_someone_to_ask

    def _on_servers_changed(self, warning: str) -> None:
        if warning:
            self.audience.tell(self.journal.secrets.mask(warning), "warning")
        self.journal.show(ServersChanged())
