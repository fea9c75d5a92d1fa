"""How the app reaches the host. No method holds the app up: what comes of those that are not async is posted to it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from textual.dom import DOMNode
from textual.message import Message

from wakeline.core.answers import Answer, Asked
from wakeline.core.errors import WakelineError
from wakeline.core.terminal import Terminal
from wakeline.host.display.items import Notice
from wakeline.host.errors import StalePreviewError
from wakeline.host.launch import Launch
from wakeline.host.storage.drafts import DraftKeeper
from wakeline.tui.link.host_thread import HostThread
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.link.messages import NoticePosted, QuitWanted, ScreenWanted
from wakeline.tui.workers import Work, start_worker

if TYPE_CHECKING:  # The host is imported on its own thread, after the first frame.
    from wakeline.host.host import Host, StartWeb
    from wakeline.host.screens import PreviewRewind
    from wakeline.tui.link.session_follower import SessionFollower

log = logging.getLogger(__name__)
T = TypeVar("T")


class HostLink:
    def __init__(self, launch: Launch, *, start_web: "StartWeb | None" = None, warm_up: bool = True) -> None:
        """Without `warm_up`, litellm is loaded only when a model is called."""
        self.launch = launch
        self.fatal: WakelineError | None = None  # This says why no session could be opened.
        self.drafts = DraftKeeper()
        self._start_web = start_web
        self._warm_up = warm_up
        self._greet = False
        self._terminal: Terminal | None = None
        self._post_to_app: Callable[[Message], object] | None = None
        self._follower: SessionFollower | None = None
        self._has_opened = asyncio.Event()
        self._next_interrupt = asyncio.Event()  # Each message waits on the one that was current when it was submitted.
        self._thread = HostThread(clean_up=self._close_host)
        self._enqueue(self._open)  # It is first in line, ahead of anything typed before the first frame.

    def start(self, post: Callable[[Message], object], *, greet: bool, terminal: Terminal | None) -> None:
        """`greet` is for a start with no first message: it offers an unfinished turn and looks for a model."""
        self._post_to_app = post
        self._greet = greet
        self._terminal = terminal
        self._thread.start()

    def close(self) -> None:
        self._post_to_app = None
        self.drafts.close()
        self._thread.close()

    @property
    def session_id(self) -> str:
        """The id of the session that the app shows, once there is one."""
        session = self._follower.session if self._follower else None
        return session.id if session else ""

    def others_at_work(self) -> list[str]:
        """Return the ids of the sessions that browsers have started beside the app's own."""
        views = self._follower.host.views() if self._follower else []
        return [view.id for view in views if view.is_working and view.id != self.session_id]

    # These commands are carried out one at a time, in the order given, by whichever session is then current.

    def answer(self, answer: Answer) -> None:
        self._enqueue(lambda: self._opened.carry_out(answer))

    def interrupt(self) -> None:
        """Stop the work. Messages that are ahead of this in line, and not yet sent, go back into the prompt."""
        interrupted = self._next_interrupt
        self._next_interrupt = asyncio.Event()
        self._thread.call(interrupted.set)
        self._enqueue(lambda: self._opened.interrupt())

    def stop_side_commands(self) -> None:
        self._enqueue(lambda: self._opened.stop_side_commands())

    def cycle_mode(self) -> None:
        self._enqueue(lambda: self._opened.cycle_mode())

    def submit(self, text: str, *, to: LinkedSession | None = None) -> None:
        """Submit the first message, or a command that a key or a screen gives. A screen names its own session."""
        unsent = "" if text.startswith("/") else text
        interrupted = self._next_interrupt
        self._enqueue(lambda: self._opened.submit(text, to, interrupted), unsent)

    def submit_typed(self, text: str, seen: Asked | None) -> None:
        """Submit what the user typed. `seen` is the question or approval that was on the screen when they began."""
        interrupted = self._next_interrupt
        self._enqueue(lambda: self._opened.submit_typed(text, seen, interrupted), unsent=text)

    def confirm_preview(self, session: LinkedSession, command: str, again: "PreviewRewind") -> None:
        """Run the command that a preview closed with. If that preview is out of date, show it `again` and say why."""

        async def confirm() -> None:
            try:
                await self._opened.run_command(command, session)
            except StalePreviewError as error:
                if session is not self._opened.session:
                    raise
                self._post(ScreenWanted(again, session, f"{error} This is what it would do now."))

        self._enqueue(confirm)

    async def caught_up(self) -> None:
        """Wait until the host has dealt with all that has been submitted."""
        await self._thread.caught_up()

    # These go on beside the commands.

    async def current_session(self) -> LinkedSession:
        """Return the session that the app shows, once the first has opened."""
        await self._thread.run(self._has_opened.wait)
        assert self._opened.session
        return self._opened.session

    async def ask_host(self, request: Callable[["Host"], Awaitable[T]]) -> T:
        """Call one of the host's methods on its thread."""
        return await self._thread.run(lambda: request(self._opened.host))

    async def delete_session(self, session_id: str) -> None:
        await self._thread.run(lambda: self._opened.delete_session(session_id))

    def remember(self, text: str) -> None:
        """Add the text to the prompts that later runs can recall."""
        self._thread.spawn(lambda: self._opened.remember(text))

    def attempt(self, owner: DOMNode, work: Work) -> None:
        """Run `work` in the app for as long as `owner` lasts. If it is refused, the chat says why."""
        start_worker(owner, work, on_error=lambda why: self._post(NoticePosted(Notice(why, "error"))))

    # The rest runs on the host's thread.

    @property
    def _opened(self) -> "SessionFollower":
        assert self._follower, "The host has not been made yet."
        return self._follower

    async def _open(self) -> None:
        from wakeline.tui.link.session_follower import SessionFollower

        self._follower = SessionFollower(
            self.launch,
            thread=self._thread,
            drafts=self.drafts,
            post=self._post,
            has_opened=self._has_opened,
            start_web=self._start_web,
        )
        await self._follower.open(greet=self._greet, warm_up=self._warm_up, terminal=self._terminal)

    async def _close_host(self) -> None:
        if self._follower:
            await self._follower.close()

    def _post(self, message: Message) -> None:
        if post := self._post_to_app:
            post(message)

    def _enqueue(self, job: Callable[[], Awaitable[None]], unsent: str = "") -> None:
        """`unsent` goes back into the prompt if the job fails."""

        async def run() -> None:
            if self.fatal:
                return
            try:
                await job()
            except WakelineError as error:
                self._report(error, unsent)
            except Exception as error:
                log.exception("A command failed")
                fault = WakelineError(f"wakeline has a fault ({type(error).__name__}: {error}). Its log has more.")
                self._report(fault, unsent)

        self._thread.enqueue(run)

    def _report(self, error: WakelineError, unsent: str) -> None:
        if self.session_id:
            self._post(NoticePosted(Notice(str(error), "error"), unsent))
        else:
            self.fatal = error
            self._post(QuitWanted())
