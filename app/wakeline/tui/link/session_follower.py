"""The app's side of the host, on the host's thread: it holds the current session, and posts what happens there."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import assert_never, get_args

from textual.message import Message

from wakeline.config import themes
from wakeline.config.config import load_config
from wakeline.config.environment import user_config_path
from wakeline.config.secrets.known_secrets import secrets_of
from wakeline.core.answers import Asked
from wakeline.core.cancellation import run_unless
from wakeline.core.commands import (
    CycleMode,
    FindModel,
    Interrupt,
    Seen,
    SessionCommand,
    StartServers,
    StopSideCommands,
    Submit,
)
from wakeline.core.confirmation import Offer
from wakeline.core.errors import WakelineError
from wakeline.core.terminal import Terminal
from wakeline.core.text import one_line
from wakeline.host.announcements import Announcement
from wakeline.host.display.items import Notice
from wakeline.host.display.reports import local_time, open_calls
from wakeline.host.display.steps import Steps
from wakeline.host.errors import StalePreviewError
from wakeline.host.front_end import FrontEnd
from wakeline.host.handle import updates as u
from wakeline.host.handle.handle import Outcome, SessionHandle, SessionUpdate, Switched
from wakeline.host.host import Host, StartWeb
from wakeline.host.launch import Launch
from wakeline.host.screens import Screen
from wakeline.host.slash.registry import is_built_in
from wakeline.host.storage.catalogue import recent_workspaces
from wakeline.host.storage.drafts import DraftKeeper
from wakeline.host.storage.prompt_history import PromptHistory
from wakeline.tui.drawing.welcome import RecentSession
from wakeline.tui.link import messages as m
from wakeline.tui.link.gpu_watcher import GpuWatcher
from wakeline.tui.link.host_thread import HostThread
from wakeline.tui.link.linked_session import LinkedSession

_RECENT_SESSIONS = 3


class SessionFollower:
    def __init__(
        self,
        launch: Launch,
        *,
        thread: HostThread,
        drafts: DraftKeeper,
        post: Callable[[Message], object],
        has_opened: asyncio.Event,
        start_web: StartWeb | None,
    ) -> None:
        self.host = Host(launch.host_options, notify=self._on_announcement, start_web=start_web)
        self.session: LinkedSession | None = None
        self._launch = launch
        self._thread = thread
        self._drafts = drafts
        self._post = post
        self._has_opened = has_opened
        self._history = PromptHistory(self.host.stored.folder)
        self._gpu = GpuWatcher(lambda percent: post(m.GpuMeasured(percent)))
        self._handle: SessionHandle | None = None

    @property
    def handle(self) -> SessionHandle:
        assert self._handle, "No session has opened yet."
        return self._handle

    async def open(self, *, greet: bool, warm_up: bool, terminal: Terminal | None) -> None:
        """Open the first session. To `greet` is to offer an unfinished turn, and to look for a model."""
        launch = self._launch
        self._post(m.HistoryLoaded(await asyncio.to_thread(self._history.read)))
        if not launch.resume:  # Opening may take a while, or ask something, and the user can already type.
            self._drafts.secrets = await asyncio.to_thread(lambda: secrets_of(load_config()))
            await self._keep_drafts_for(launch.workspace)
        is_first_run = not launch.no_state and not await asyncio.to_thread(user_config_path().exists)
        front_end = FrontEnd(
            confirm=self._confirm,
            terminal=terminal,
            screens=frozenset(get_args(Screen)),
            stays_open=True,
            shows_conversation=True,
            labels_choices=True,
            is_interactive=True,
        )
        session = self._follow(await self.host.open(launch.session_options, front_end))
        self._has_opened.set()
        await self._prepare_session()
        if launch.resume:
            self._say_if_unfinished()
        elif greet:
            await self._say_if_another_is_unfinished()
        self._gpu.follow(self.host.gpu)
        if warm_up:  # Any sooner, and it would take the processor from the first frame.
            self.host.warm_up()
        # If the app's thread had to import these, the first reply would keep the keyboard waiting.
        import_module("wakeline.tui.drawing.markdown")
        import_module("wakeline.tui.drawing.diffs")
        state = self.handle.state
        if greet and is_first_run and not state.settings.provider:
            self._post(m.FirstRunFound(session))
        elif greet and not state.turns:
            await self.handle.send(FindModel())

    async def carry_out(self, command: SessionCommand, session: LinkedSession | None = None) -> None:
        """Send a command to that session, or else to the current one, and show what comes of it."""
        before = self.handle
        if session and session is not self.session:
            raise StalePreviewError("what you were shown belongs to another session")
        try:
            outcome = await before.send(command)
        finally:
            if self.handle is not before:  # The switch stands, even if the turn there could not be resumed.
                await self._prepare_session()
        self._gpu.follow(self.host.gpu)
        if outcome.switched_to and not outcome.started_turn:
            self._say_if_unfinished()
        self._show(outcome)

    async def run_command(self, text: str, session: LinkedSession) -> None:
        await self.carry_out(Submit(text), session)

    async def submit(self, text: str, session: LinkedSession | None, interrupted: asyncio.Event) -> None:
        await self._submit(Submit(text), session, interrupted)

    async def submit_typed(self, text: str, seen: Asked | None, interrupted: asyncio.Event) -> None:
        await self.remember(text)
        await self._submit(Submit(text, seen=Seen(seen)), None, interrupted)

    async def _submit(self, command: Submit, session: LinkedSession | None, interrupted: asyncio.Event) -> None:
        """Carry out a command to its end. A message is given up if it is interrupted before it is in the ledger."""
        if is_built_in(command.text):
            await self.carry_out(command, session)
        elif not await run_unless(interrupted, partial(self.carry_out, command, session)):
            self._post(m.MessageUnsent(command.text))

    async def interrupt(self) -> None:
        await self.carry_out(Interrupt())

    async def stop_side_commands(self) -> None:
        await self.carry_out(StopSideCommands())

    async def cycle_mode(self) -> None:
        await self.carry_out(CycleMode())

    async def remember(self, text: str) -> None:
        """Add the text to the prompts that later runs can recall."""
        if self._handle:
            await asyncio.to_thread(self._history.add, text, self._handle.secrets, self._handle.id)
        else:
            await asyncio.to_thread(self._history.add, text, self._drafts.secrets)

    async def delete_session(self, session_id: str) -> None:
        await self.host.stored.delete(session_id)
        self._post(m.HistoryLoaded(await asyncio.to_thread(self._history.read), is_whole=True))

    async def close(self) -> None:
        await self._gpu.close()
        await self.host.close()

    def _follow(self, handle: SessionHandle) -> LinkedSession:
        """Show this session from now on. Nothing here waits, so no update can come between its past and its future."""
        self._handle = handle
        self.session = LinkedSession(handle, self._thread)
        self._drafts.session_id = handle.id
        self._drafts.secrets = handle.secrets
        records = handle.records()
        browser = handle.files.browser()
        self._post(m.SessionOpened(handle.chat(), handle.state, records=records, steps=Steps(records), files=browser))
        handle.subscribe(self._on_update, u.OptionalUpdates.CONVERSATION | u.OptionalUpdates.SURROUNDINGS)
        lines = open_calls(handle.state)
        lines_in_the_panel = 1 if handle.state.pending else 0
        if len(lines) > lines_in_the_panel and not handle.is_working:
            self._post(m.NoticePosted(Notice("\n  ".join(["Where the turn stopped:", *lines]))))
        return self.session

    async def _prepare_session(self) -> None:
        """Do what a newly shown session needs from the disk, and start its servers."""
        handle = self.handle
        workspace = handle.workspace_handle
        await self._keep_drafts_for(workspace.root)
        theme, warnings = await asyncio.to_thread(themes.chosen_theme, workspace.config)
        self._post(m.ThemeFound(theme, themes.chosen_name(workspace.config).lower()))
        self.host.announcer.warn(*warnings, about=handle.id)
        await handle.send(StartServers())
        if not handle.state.turns:
            self._thread.spawn(partial(self._complete_welcome, handle))
        recent = await asyncio.to_thread(recent_workspaces, workspace.root)
        await self.host.save_choice({"recentWorkspaces": recent})

    async def _complete_welcome(self, handle: SessionHandle) -> None:
        loaded = await handle.lookups.loaded()
        try:
            stored = await self.host.stored.all(handle.workspace_handle.root)
        except WakelineError:  # Whatever needs the state file reports that.
            stored = []
        others = [session for session in stored if session.turns][:_RECENT_SESSIONS]
        recent = [
            RecentSession(session.id, session.name or session.title, local_time(session.updated, "%b %d %H:%M"))
            for session in others
        ]
        self._post(m.WelcomeReady(handle.id, loaded, recent))

    async def _keep_drafts_for(self, workspace: Path) -> None:
        folder = self.host.stored.folder
        if folder and (draft := await asyncio.to_thread(self._drafts.enter, folder, workspace)):
            self._post(m.DraftFound(draft))

    def _say_if_unfinished(self) -> None:
        state = self.handle.state
        if state.turn and state.turn.unfinished and not state.pending:
            self._post(m.NoticePosted(Notice("This turn is unfinished. /resume carries it on.")))

    async def _say_if_another_is_unfinished(self) -> None:
        if session := await self.host.stored.left_unfinished(self.handle.workspace_handle.root):
            description = f"{one_line(session.name or session.title, 60)} ({local_time(session.updated)})"
            text = f"A turn was left unfinished here: {description}. /resume carries it on."
            self._post(m.NoticePosted(Notice(text, "warning")))

    def _show(self, outcome: Outcome) -> None:
        assert self.session
        if outcome.screen:
            self._post(m.ScreenWanted(outcome.screen, self.session, outcome.text))
        elif outcome.text:
            self._post(m.NoticePosted(Notice(outcome.text, "output")))
        if outcome.draft:
            self._post(m.DraftReturned(outcome.draft))
        if outcome.quit:
            self._post(m.QuitWanted())

    def _on_update(self, update: SessionUpdate) -> None:
        match update:
            case u.Recorded(change, state) | u.Progressed(change, state):
                self._post(m.SessionUpdated(change, state))
            case Announcement(text, level):
                self._post(m.NoticePosted(Notice(text, level)))
            case u.ConversationReplaced(chat):
                self._post(m.ChatReplaced(chat))
            case u.Surroundings():
                self._drafts.secrets = self.handle.secrets  # They change with the config.
                self._post(m.SurroundingsChanged(update))
            case Switched(handle):
                self._follow(handle)
            case u.WaitingChanged() | u.CallChanged():
                pass  # The widgets draw these from the state and the chat.
            case _:
                assert_never(update)

    def _on_announcement(self, announcement: Announcement) -> None:
        """Show what concerns the whole process. A session's announcements come through its handle."""
        if not announcement.session_id:
            self._post(m.NoticePosted(Notice(announcement.text, announcement.level)))

    async def _confirm(self, offer: Offer) -> bool:
        choice: Future[bool] = Future()
        self._post(m.OfferMade(offer, choice))
        return await asyncio.wrap_future(choice)
