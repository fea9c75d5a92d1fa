"""The host, on a thread and event loop of its own, so that no import, disk or tool can hold up a keystroke."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual.message import Message

from wakeline.core import events as e
from wakeline.core.commands import Answer, Offer
from wakeline.core.errors import WakelineError
from wakeline.core.live import Update
from wakeline.core.state import State
from wakeline.core.text import one_line
from wakeline.host.chat import Chat, Notice
from wakeline.host.launch import Launch
from wakeline.providers.process import WorkerProcess

if TYPE_CHECKING:
    from wakeline.host.host import Host
    from wakeline.host.session import Session
    from wakeline.providers.client import ModelWorker

log = logging.getLogger(__name__)


@dataclass
class Opened(Message):
    chat: Chat
    state: State


@dataclass
class Updated(Message):
    update: Update
    state: State


@dataclass
class Told(Message):
    notice: Notice
    unsent: str = ""  # the user's text, to be put back in the prompt


@dataclass
class Offered(Message):
    offer: Offer
    choice: "Future[bool]"


class Ended(Message):
    pass


class HostLink:
    """The public methods return at once. What comes of them is posted to the app."""

    _host: "Host"
    _session: "Session"

    def __init__(self, launch: Launch, worker: "WorkerProcess | ModelWorker | None") -> None:
        self.launch = launch
        self.fatal: WakelineError | None = None
        self.session_id = ""
        self._worker = worker
        self._post: Callable[[Message], object] = lambda _: None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, name="host")
        self._closing = asyncio.Event()
        self._one_at_a_time = asyncio.Lock()
        self._jobs: set[asyncio.Task[None]] = set()
        self._greet = False
        self._do(lambda: self._open(self._greet))  # first in line, ahead of anything typed before the first frame

    def start(self, post: Callable[[Message], object], *, greet: bool) -> None:
        """`greet` is for a start with no first message: it offers an unfinished turn and looks for a model."""
        self._post, self._greet = post, greet
        self._thread.start()

    def submit(self, text: str) -> None:
        self._do(lambda: self._submit(text), unsent=text)

    def answer(self, answer: Answer) -> None:
        self._do(lambda: self._session.answer(answer))

    def interrupt(self) -> None:
        self._do(lambda: self._session.stop())

    def close(self) -> None:
        self._post = lambda _: None
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()
        self._loop.close()

    def _run(self) -> None:
        self._loop.run_until_complete(self._live())

    async def _live(self) -> None:
        await self._closing.wait()
        for job in self._jobs:
            job.cancel()
        await asyncio.gather(*self._jobs, return_exceptions=True)
        if hasattr(self, "_host"):
            await self._host.close()

    def _do(self, work: Callable[[], Awaitable[None]], unsent: str = "") -> None:
        async def run() -> None:
            try:
                async with self._one_at_a_time:
                    if not self.fatal:
                        await work()
            except Exception as error:
                if not isinstance(error, WakelineError):
                    log.exception("A command failed")
                    error = WakelineError(f"wakeline has a fault ({type(error).__name__}: {error}). Its log has more.")
                if self.session_id:
                    self._post(Told(Notice(str(error), "error"), unsent))
                else:
                    self.fatal = error
                    self._post(Ended())

        def begin() -> None:
            self._jobs.add(job := asyncio.create_task(run()))
            job.add_done_callback(self._jobs.discard)

        self._loop.call_soon_threadsafe(begin)

    def _tell(self, notice: e.NoticeShown) -> None:
        self._post(Told(Notice(notice.text, notice.level)))

    async def _confirm(self, offer: Offer) -> bool:
        choice: Future[bool] = Future()
        self._post(Offered(offer, choice))
        return await asyncio.wrap_future(choice)

    async def _open(self, greet: bool) -> None:
        from wakeline.host.host import Host
        from wakeline.host.reports import local_time

        self._host = Host(self.launch, self._tell, self._confirm, self._worker)
        self._show(await self._host.start())
        if self.launch.resume:
            if (turn := self._session.state.turn) and turn.unfinished and not self._session.state.pending:
                self._post(Told(Notice("This turn is unfinished. /resume carries it on.")))
        elif left := greet and self._host.unfinished(self._session.project.root):
            which = f"{one_line(left.name or left.title, 60)} ({local_time(left.updated)})"
            self._post(Told(Notice(f"A turn was left unfinished here: {which}. /resume carries it on.", "warning")))
        if not self._session.state.turns and greet:
            await self._session.choose_model()

    def _show(self, session: "Session") -> None:
        from wakeline.host.reports import open_calls

        self._session, self.session_id = session, session.journal.id
        records = session.subscribe(lambda update, state: self._post(Updated(update, state)))
        self._post(Opened(Chat(records), session.state))
        if lines := open_calls(session.state):
            self._post(Told(Notice("\n  ".join(["Where the turn stopped:", *lines]))))

    async def _submit(self, text: str) -> None:
        from wakeline.host.slash.registry import submit

        result = await submit(self._session, text, typed=True)
        if result.switch_to:
            await self._host.release(self._session)
            self._show(result.switch_to)
            if (turn := self._session.state.turn) and turn.unfinished:
                await self._session.resume()
        if result.text:
            self._post(Told(Notice(result.text, "output")))
        if result.quit:
            self._post(Ended())
