"""A front end's hold on one session: commands go in, and updates come out."""

from collections.abc import Callable
from dataclasses import dataclass

from wakeline.core.commands import SessionCommand
from wakeline.core.events import ModelReplied, ModelRequested, Record
from wakeline.host.errors import ForbiddenError, SessionClosedError
from wakeline.host.front_end import FrontEnd
from wakeline.host.handle.changes import SessionChanges
from wakeline.host.handle.dispatch import carry_out
from wakeline.host.handle.files import SessionFiles
from wakeline.host.handle.lookups import Lookups
from wakeline.host.handle.remote import RemoteClient
from wakeline.host.handle.rewinds import Rewinds
from wakeline.host.handle.subscription import Subscription
from wakeline.host.handle.updates import Change, OptionalUpdates
from wakeline.host.handle.view import SessionView
from wakeline.host.handle.workspace import WorkspaceHandle
from wakeline.host.network.web_sharing import WebSharing
from wakeline.host.screens import Screen
from wakeline.host.session.pool import SessionPool
from wakeline.host.session.session import Session
from wakeline.host.slash.command import Context, Result


@dataclass(frozen=True, slots=True)
class Switched:
    """A command has moved the front end to another session. It now holds this handle, and should subscribe to it."""

    handle: "SessionHandle"


SessionUpdate = Change | Switched


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """What came of a command. Only its sender is told, as others may hold the same session."""

    text: str = ""
    screen: Screen | None = None  # A front end that has this screen shows it in place of the text.
    draft: str = ""  # Text for the prompt.
    started_turn: bool = False
    started_side_job: bool = False  # Its report comes with `SessionHandle.idle`.
    switched_to: "SessionHandle | None" = None  # The handle to use from now on, which `Switched` has also brought.
    quit: bool = False


@dataclass(frozen=True, slots=True)
class WorkResult:
    failure: str | None  # Why the work stopped, when the ledger could not say.
    report: str  # What came of the last side job, such as a summary or a review.


class SessionHandle(SessionView):
    """Use it only on the host's event loop."""

    def __init__(self, session: Session, front_end: FrontEnd, pool: SessionPool, web: WebSharing) -> None:
        super().__init__(session)
        self._context = Context(session, front_end, pool, web)
        self._subscriptions: list[Subscription] = []
        self._listeners: list[Callable[[SessionUpdate], object]] = []
        self.is_closed = False

        self.files = SessionFiles(session)
        self.changes = SessionChanges(session)
        self.lookups = Lookups(session)
        self.replays = session.replays
        self.rewinds = Rewinds(session)
        self.remote = RemoteClient(session)
        self.workspace_handle = WorkspaceHandle(session.checkout, session.options, session.shared)

    def subscribe(
        self, listener: Callable[[SessionUpdate], object], optional: OptionalUpdates = OptionalUpdates.NONE
    ) -> None:
        """Tell the listener of all that happens until the handle is closed. The listener must not block.

        What `records` or `chat` gave since the last `await` is exactly what came before.
        """
        subscription = Subscription(self._session, self._context.front_end, listener, optional)
        self._subscriptions.append(subscription)
        self._listeners.append(listener)
        subscription.start()

    def printable(self, record: Record) -> Record:
        """Return a record that may be shown whole. As stored, its signed reasoning is not masked."""
        if isinstance(record.event, ModelReplied | ModelRequested):
            return self._session.journal.secrets.mask_all(record)
        return record

    async def send(self, command: SessionCommand) -> Outcome:
        """Carry out a command, or raise a WakelineError that says why not. Work that it starts goes on afterwards."""
        if self.is_closed:
            raise SessionClosedError
        result = await carry_out(self._context, command)
        for subscription in self._subscriptions:
            subscription.refresh_surroundings()
        switched_to = None
        if result.switch_to:
            switched_to = await self._switch_to(result.switch_to, carry_on=result.carry_on)
        return _outcome_of(result, switched_to)

    async def idle(self) -> WorkResult:
        """Wait until the work has ended, or waits for the user."""
        work = self._session.work
        await work.idle()
        return WorkResult(work.failure, work.report)

    async def close(self, *, leave_turn_open: bool = False) -> None:
        """Let go of the session, which closes if no other handle holds it.

        `leave_turn_open` leaves a turn that is under way open, instead of interrupted.
        """
        if self.is_closed:
            return
        self.is_closed = True
        for subscription in self._subscriptions:
            subscription.stop()
        self._subscriptions = []
        self._listeners = []
        await self._context.pool.release(self._session, self._context.front_end, leave_turn_open=leave_turn_open)

    async def _switch_to(self, other: Session, *, carry_on: bool) -> "SessionHandle":
        context = self._context
        handle = SessionHandle(other, context.front_end, context.pool, context.web)
        if self.is_closed:  # It was closed during the command, so nobody would hear of the new handle and close it.
            await handle.close()
            raise SessionClosedError
        if context.front_end.is_remote and other.checkout.root != self._session.checkout.root:
            await handle.close()
            raise ForbiddenError("That session is of another workspace, which a gateway's client cannot go to.")
        listeners = self._listeners
        try:
            if not context.front_end.holds_several_sessions:
                await self.close()  # This comes first, as the servers of both sessions may want the same port.
        finally:  # Whatever happens to the old session, the front end must be left with an open one.
            for listener in listeners:
                listener(Switched(handle))
        turn = other.state.turn
        if carry_on and turn and turn.unfinished and not other.work.is_running:
            await other.turns.resume()
        return handle


def _outcome_of(result: Result, switched_to: SessionHandle | None) -> Outcome:
    return Outcome(
        text=result.text,
        screen=result.screen,
        draft=result.draft,
        started_turn=result.started_turn or result.carry_on,
        started_side_job=result.started_side_job,
        switched_to=switched_to,
        quit=result.quit,
    )
