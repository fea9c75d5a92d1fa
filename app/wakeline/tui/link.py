"""The host, on a thread and event loop of its own, so that no import, disk or tool can hold up a keystroke."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import dataclass
from importlib import import_module
from inspect import isawaitable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

from textual.dom import DOMNode
from textual.message import Message

from wakeline.config.config import Config, load_config, user_config_path
from wakeline.config.known_secrets import secrets_of
from wakeline.config.themes import Theme, chosen_theme
from wakeline.core import events as e
from wakeline.core.answers import Answer, Offer
from wakeline.core.errors import WakelineError
from wakeline.core.live import ServersChanged, Update, WorkChanged
from wakeline.core.secrets import Secrets
from wakeline.core.state import State
from wakeline.core.text import one_line
from wakeline.host.announcements import Announcement, Backlog
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Call, Notice
from wakeline.host.launch import Launch
from wakeline.host.storage.drafts import DraftKeeper
from wakeline.tui.workers import Work, start

if TYPE_CHECKING:
    from wakeline.host.display.files import Files
    from wakeline.host.host import Host
    from wakeline.host.session.session import Session
    from wakeline.host.slash.command import Command, View

log = logging.getLogger(__name__)
T = TypeVar("T")

_GPU_EVERY_S = 2
_GPU_RETRY_S = 10


@dataclass
class Opened(Message):
    chat: Chat
    state: State
    records: list[e.Record]
    files: "Files"


@dataclass
class Updated(Message):
    update: Update
    state: State


@dataclass
class Retold(Message):
    """The conversation has gone back."""

    chat: Chat


@dataclass
class Drafted(Message):
    text: str


@dataclass
class DraftFound(Message):
    """An app that has ended left this in its prompt."""

    text: str


@dataclass
class Told(Message):
    notice: Notice
    unsent: str = ""  # the user's text, to be put back in the prompt


@dataclass
class Offered(Message):
    offer: Offer
    choice: "Future[bool]"


@dataclass
class Surroundings(Message):
    """What can change without an event."""

    config: Config
    branch: str | None
    all_approved: bool
    sandbox_works: bool
    servers: tuple[str, ...]  # the state of each that is switched on
    theme: Theme | None = None


@dataclass
class Recalled(Message):
    history: list[str]
    is_whole: bool = False  # It replaces what the prompt holds, some of which has been deleted.


@dataclass
class Measured(Message):
    gpu_percent: float | None


@dataclass
class Viewed(Message):
    view: "View"
    text: str = ""
    subject: str = ""


class Ended(Message):
    pass


class HostLink:
    """The public methods never hold up the app. What comes of the plain ones is posted to it."""

    _host: "Host"
    _session: "Session"

    def __init__(self, launch: Launch, *, warm_up: bool = True) -> None:
        """Without `warm_up`, litellm is loaded only when a model is called."""
        self.launch = launch
        self.fatal: WakelineError | None = None
        self.session_id = ""
        self.drafts = DraftKeeper()
        self._warm_up = warm_up
        self._post: Callable[[Message], object] = lambda _: None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, name="host")
        self._closing = asyncio.Event()
        self._one_at_a_time = asyncio.Lock()
        self._jobs: set[asyncio.Task[None]] = set()
        self._backlog = Backlog()
        self._greet = False
        self._ready = asyncio.Event()
        self._gpu_watch: asyncio.Task[None] | None = None
        self._do(lambda: self._open(self._greet))  # first in line, ahead of anything typed before the first frame

    def start(self, post: Callable[[Message], object], *, greet: bool) -> None:
        """`greet` is for a start with no first message: it offers an unfinished turn and looks for a model."""
        self._post, self._greet = post, greet
        self._thread.start()

    def submit(self, text: str) -> None:
        """For the first message, and for the commands that keys and screens give."""
        self._do(lambda: self._submit(text), unsent=text if text[:1] != "/" else "")

    def submit_typed(self, text: str, seen: object) -> None:
        """`seen` is the question or approval that was on the screen when the text was begun, or None."""

        async def submit() -> None:
            self._history.add(text, self._session.journal.secrets, self.session_id)
            await self._submit(text, unaware=self._session.state.pending != seen)

        self._do(submit, unsent=text)

    def remember(self, text: str) -> None:
        """Add it to the prompts that later runs can recall."""
        self._loop.call_soon_threadsafe(lambda: self._history.add(text, self.drafts.secrets, self.session_id))

    async def caught_up(self) -> None:
        """Wait until the host has dealt with all that has been submitted."""

        async def take_a_turn(_: "Session") -> None:
            async with self._one_at_a_time:
                pass

        await self.call(take_a_turn)

    def confirm_preview(self, command: str, again: Viewed) -> None:
        """Run the command that a preview closed with. If that preview is out of date, show it `again` and say why."""

        async def confirm() -> None:
            from wakeline.host.session.previews import StalePreviewError

            try:
                await self._submit(command)
            except StalePreviewError as error:
                self._post(Viewed(again.view, f"{error} This is what it would do now.", again.subject))

        self._do(confirm)

    def cycle_mode(self) -> None:
        async def cycle() -> None:
            from wakeline.host.slash.settings import cycle_mode

            self._post(Viewed("mode", await cycle_mode(self._session)))
            self._look_around()

        self._do(cycle)

    def look_around(self) -> None:
        self._loop.call_soon_threadsafe(self._look_around)

    @overload
    async def call(self, work: Callable[["Session"], Awaitable[T]]) -> T: ...
    @overload
    async def call(self, work: Callable[["Session"], T]) -> T: ...
    async def call(self, work: Callable[["Session"], Awaitable[T] | T]) -> T:
        """Run `work` on the host's thread, beside whatever else goes on there."""

        async def run() -> T:
            await self._ready.wait()
            self._track(asyncio.current_task())
            result = work(self._session)
            return await result if isawaitable(result) else result

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(run(), self._loop))

    def attempt(self, owner: DOMNode, work: Work) -> None:
        """Run `work` in the app for as long as `owner` lasts. If it is refused, the chat says why."""
        start(owner, work, refused=lambda why: self._post(Told(Notice(why, "error"))))

    async def commands(self) -> tuple["Command", ...]:
        return await self.call(_commands)

    async def arguments(self, word: str) -> dict[str, str]:
        """Those to offer for a slash command."""
        named = [each for each in await self.commands() if word.lower() in (each.name, *each.aliases)]
        return await self.call(named[0].arguments) if named else {}

    async def files(self) -> "Files":
        return await self.call(_files)

    def answer(self, answer: Answer) -> None:
        self._do(lambda: self._session.answer(answer))

    def interrupt(self) -> None:
        self._do(lambda: self._session.stop())

    def others_at_work(self) -> list[str]:
        """The ids of the sessions that browsers have started beside the app's own."""
        opened = self._host.opened.copy() if self._ready.is_set() and not self.fatal else {}
        return [key for key, session in opened.items() if session.working and key != self.session_id]

    def close(self) -> None:
        self._post = lambda _: None
        self.drafts.close()
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()
        self._loop.close()

    def _run(self) -> None:
        self._loop.run_until_complete(self._live())

    async def _live(self) -> None:
        await self._closing.wait()
        self._ready.set()
        for job in (jobs := list(self._jobs)):
            job.cancel()
        await asyncio.gather(*jobs, return_exceptions=True)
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

        self._loop.call_soon_threadsafe(lambda: self._track(asyncio.create_task(run())))

    def _track(self, job: "asyncio.Task[Any] | None") -> None:
        if job:
            self._jobs.add(job)
            job.add_done_callback(self._jobs.discard)

    def _tell(self, announcement: Announcement) -> None:
        self._backlog.add(announcement)
        self._show_announcements()

    def _show_announcements(self) -> None:
        for each in (*self._backlog.take(""), *self._backlog.take(self.session_id)):
            self._post(Told(Notice(each.text, each.level)))

    async def _confirm(self, offer: Offer) -> bool:
        choice: Future[bool] = Future()
        self._post(Offered(offer, choice))
        return await asyncio.wrap_future(choice)

    async def _open(self, greet: bool) -> None:
        from wakeline.host.display.reports import local_time
        from wakeline.host.host import Host
        from wakeline.host.storage.prompt_history import PromptHistory

        self._host = host = Host(self.launch, self._tell, self._confirm)
        host.has_screens = True
        self._history = PromptHistory(host.store.folder)
        self._post(Recalled(self._history.read()))
        if not self.launch.resume:  # Opening may take a while, or ask something, and the user can already type.
            self._keep_drafts(self.launch.workspace, secrets_of(load_config()))
        first_run = not user_config_path().exists() and not self.launch.no_state
        self._show(await host.start())
        state = self._session.state
        if self.launch.resume:
            self._say_if_unfinished()
        elif left := greet and host.unfinished(self._session.project.root):
            which = f"{one_line(left.name or left.title, 60)} ({local_time(left.updated)})"
            self._post(Told(Notice(f"A turn was left unfinished here: {which}. /resume carries it on.", "warning")))
        self._watch_gpu()
        if self._warm_up:  # Any sooner, and it would take the processor from the first frame.
            host.worker.warm_up()
        import_module("wakeline.tui.markdown")  # here, or the first reply would keep the keyboard waiting
        if greet and first_run and not state.settings.provider:
            self._post(Viewed("setup", subject="unasked"))
        elif greet and not state.turns:
            await self._session.choose_model()

    async def delete_session(self, session_id: str) -> None:
        from wakeline.host.storage.deletion import delete_session

        await asyncio.to_thread(delete_session, self._host.store, session_id)
        self._post(Recalled(await asyncio.to_thread(self._history.read), is_whole=True))

    def _keep_drafts(self, workspace: Path, secrets: Secrets) -> None:
        self.drafts.secrets = secrets
        if (folder := self._host.store.folder) and (left := self.drafts.enter(folder, workspace)):
            self._post(DraftFound(left))

    def _say_if_unfinished(self) -> None:
        if (turn := self._session.state.turn) and turn.unfinished and not self._session.state.pending:
            self._post(Told(Notice("This turn is unfinished. /resume carries it on.")))

    def _show(self, session: "Session") -> None:
        from wakeline.host.display.reports import open_calls
        from wakeline.host.storage.catalogue import recent_workspaces

        self._session, self.session_id = session, session.journal.id
        records = session.subscribe(self._on_update)
        chat = Chat(records)
        for call in (item for item in chat.items if isinstance(item, Call) and item.stage == "running"):
            carries_on = call.tool in ("delegate", "sub-agent", "node")
            call.stage = "queued" if carries_on else "may_have_run"  # It was a crash that ended it.
        self._post(Opened(chat, session.state, records, _files(session)))
        self.drafts.session_id = session.journal.id
        self._keep_drafts(session.project.root, session.journal.secrets)
        self._ready.set()
        theme, warnings = chosen_theme(session.project.config)
        self._look_around(theme)
        self._show_announcements()
        session.warn(*warnings)
        if len(lines := open_calls(session.state)) > bool(session.state.pending):  # more than the panel says
            self._post(Told(Notice("\n  ".join(["Where the turn stopped:", *lines]))))
        session.start_servers()
        self._host.save({"recentWorkspaces": recent_workspaces(session.project.root)})

    def _on_update(self, update: Update, state: State) -> None:
        self._post(Updated(update, state))
        if isinstance(update, e.Record) and isinstance(update.event, e.Rewound) and update.event.to is not None:
            self._post(Retold(Chat(self._session.journal.records)))
        elif isinstance(update, WorkChanged | ServersChanged):
            self._look_around()

    def _look_around(self, theme: Theme | None = None) -> None:
        session = self._session
        self.drafts.secrets = session.journal.secrets  # They change with the config.
        facts = _files(session).branch(), session.runtime.controls.all_approved, not session.sandbox_warning
        servers = tuple(each.state for each in session.runtime.services.servers.all.values() if each.state != "off")
        self._post(Surroundings(session.project.config, *facts, servers, theme))

    def _watch_gpu(self) -> None:
        async def watch() -> None:
            while meter.on:
                self._post(Measured(percent := (await meter.read()).percent))
                await asyncio.sleep(_GPU_RETRY_S if percent is None else _GPU_EVERY_S)

        meter, watching = self._host.gpu, self._gpu_watch
        if meter.on and not watching:
            self._gpu_watch = asyncio.create_task(watch())
            self._track(self._gpu_watch)
        elif watching and not meter.on:
            self._gpu_watch = None
            watching.cancel()
            self._post(Measured(None))

    async def _submit(self, text: str, *, unaware: bool = False) -> None:
        from wakeline.host.slash.registry import submit

        result = await submit(self._session, text, typed=True, labels_shown=True, unaware=unaware)
        self._watch_gpu()
        self._look_around()
        if result.switch_to:
            self._session.journal.listeners.remove(self._on_update)  # A browser may go on using it.
            await self._host.release(self._session)
            self._show(result.switch_to)
            if result.carry_on and (turn := self._session.state.turn) and turn.unfinished:
                await self._session.resume()
            else:
                self._say_if_unfinished()
        if result.view:
            self._post(Viewed(result.view, result.text, result.subject))
        elif result.text:
            self._post(Told(Notice(result.text, "output")))
        if result.draft:
            self._post(Drafted(result.draft))
        if result.quit:
            self._post(Ended())


def _commands(session: "Session") -> tuple["Command", ...]:
    from wakeline.host.slash.registry import commands_for

    return commands_for(session)


def _files(session: "Session") -> "Files":
    from wakeline.host.display.files import Files

    return Files(session.runtime.workspace, session.journal.secrets)
