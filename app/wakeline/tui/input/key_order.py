"""Making keys act in the order typed, however many arrive at once.

Textual gives each widget a queue of its own. A letter acts as soon as it reaches its field, but Backspace first has to
bubble up to the app, so in a burst a later key overtakes it. Here each key waits until those before it have acted.
"""

import asyncio
import weakref
from collections import deque
from collections.abc import Awaitable, Callable

from textual import events
from textual.app import App
from textual.dom import DOMNode
from textual.widgets import Input, TextArea

from wakeline.tui.workers import Work

TypedEvent = events.Key | events.Paste

# A round is needed for a key, for the message that it causes, and for what that causes, such as a change of focus.
_ROUNDS = 3
_LONGEST_HOLD_S = 3.0
_SAME_BURST_S = 0.02


class KeyOrder:
    def __init__(self, app: App[None], deliver: Callable[[TypedEvent], Awaitable[None]]) -> None:
        self._app = app
        self._deliver = deliver
        self._waiting: deque[TypedEvent] = deque()
        # Each hold names the keys that it holds back. One that names none holds back all.
        self._holds: dict[asyncio.Future[None], tuple[str, ...]] = {}
        self._is_busy = False
        self._text_in_flight = False  # Some was passed on without waiting for it to act.

    async def take(self, event: TypedEvent) -> None:
        if not self._is_busy and self._is_plain_text(event) and not self._holds_for(event):
            self._text_in_flight = True
            await self._deliver(event)
            return
        self._waiting.append(event)
        if not self._is_busy:
            self._is_busy = True
            self._app.run_worker(self._pass_on, group="keys")  # type: ignore[arg-type]

    def ahead_of_keys(self, work: Work, *, only: tuple[str, ...] = ()) -> Work:
        """Wrap work that a key has begun, so that later keys, or `only` some, wait for it for a few seconds at most."""
        hold = asyncio.get_running_loop().create_future()
        self._holds[hold] = only
        hold.add_done_callback(lambda _: self._holds.pop(hold, None))

        async def held() -> object:
            try:
                return await work
            finally:
                hold.cancel()

        wrapped = held()
        weakref.finalize(wrapped, work.close)  # It may be replaced before it has begun.
        weakref.finalize(wrapped, _release_hold, hold)
        return wrapped

    def _is_plain_text(self, event: TypedEvent) -> bool:
        """Tell whether the event is a character typed into a field, which takes those in order by itself."""
        is_character = isinstance(event, events.Key) and event.is_printable and not event.key.startswith("alt+")
        return is_character and isinstance(self._app.focused, Input | TextArea)

    async def _pass_on(self) -> None:
        while self._waiting:
            await self._split_escape_from_alt()
            if self._text_in_flight:
                self._text_in_flight = False
                await self._let_queues_run()
            while holds := self._holds_for(self._waiting[0]):
                await asyncio.wait(holds, timeout=_LONGEST_HOLD_S)
                for hold in holds:
                    hold.cancel()
                await self._let_queues_run()
            await _drain_queue(self._app, self._deliver_next)
            await self._let_queues_run()
        self._is_busy = False

    def _holds_for(self, event: TypedEvent) -> list[asyncio.Future[None]]:
        key = event.key if isinstance(event, events.Key) else ""
        return [hold for hold, only in self._holds.items() if not only or key in only]

    async def _deliver_next(self) -> None:
        """Deliver one key, or a whole run of plain text."""
        is_run = self._is_plain_text(self._waiting[0])
        await self._deliver(self._waiting.popleft())
        while is_run and self._waiting and self._is_plain_text(self._waiting[0]):
            await self._deliver(self._waiting.popleft())

    async def _split_escape_from_alt(self) -> None:
        """Split an Alt key into Esc and a character if more keys came with it. Most terminals send the two alike."""
        first = self._waiting[0]
        if not (isinstance(first, events.Key) and first.key.startswith("alt+") and first.is_printable):
            return
        await asyncio.sleep(_SAME_BURST_S)
        if len(self._waiting) > 1 and self._waiting[1].time - first.time < _SAME_BURST_S:
            self._waiting[0] = events.Key(first.character or "", first.character)
            self._waiting.appendleft(events.Key("escape", None))

    async def _let_queues_run(self) -> None:
        """Wait until what is on its way from the focus up to the app has arrived."""
        rounds_left = _ROUNDS
        while rounds_left:
            path = self._focus_path()
            for node in path:
                await _drain_queue(node)
            if path == self._focus_path():
                rounds_left -= 1
            else:  # The focus has moved, so there are other queues to wait for.
                rounds_left = _ROUNDS

    def _focus_path(self) -> list[DOMNode]:
        if not self._app.screen_stack:  # The app is ending.
            return []
        return (self._app.focused or self._app.screen).ancestors_with_self


def _release_hold(hold: "asyncio.Future[None]") -> None:
    """End a hold whose work was dropped. That may be noticed only after the app has ended."""
    if not hold.get_loop().is_closed():
        hold.cancel()


async def _drain_queue(node: DOMNode, work: Callable[[], Awaitable[None]] | None = None) -> None:
    """Wait until the node has dealt with all that is in its queue, and then done `work`, or until it is removed."""
    done = asyncio.get_running_loop().create_future()

    async def reached() -> None:
        if work:
            await work()
        done.set_result(None)

    if not node.call_later(reached):
        await asyncio.sleep(0)
    elif isinstance(node, App):  # It has no task of its own, and its end is ours too.
        await done
    else:
        await asyncio.wait([done, node.task], return_when=asyncio.FIRST_COMPLETED)
