"""Showing the screens that commands and keys ask for, and acting on what comes back from them."""

import asyncio
from collections.abc import Sequence
from typing import Literal, Protocol, TypeVar, assert_never

from textual.app import App

from wakeline.config.themes import usable_themes
from wakeline.core.locations import Location
from wakeline.core.state import State
from wakeline.host import screens as s
from wakeline.host.changes.comments import comments_message
from wakeline.host.session.mentions import mention
from wakeline.host.settings.preferences import preferences
from wakeline.tui.composer.composer import Composer
from wakeline.tui.input.clipboard import Copy
from wakeline.tui.link.host_link import HostLink
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.screens.changes import ChangesScreen
from wakeline.tui.screens.commit import CommitScreen
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.screens.file_preview import FilePreview
from wakeline.tui.screens.help import HelpScreen
from wakeline.tui.screens.inspector.screen import Inspector
from wakeline.tui.screens.jobs import JobsScreen
from wakeline.tui.screens.output import OutputScreen
from wakeline.tui.screens.palette import CommandPalette
from wakeline.tui.screens.picker import Picker
from wakeline.tui.screens.pickers import ModelPicker, ThemePicker, WorkspacePicker
from wakeline.tui.screens.rewind import make_restore_screen
from wakeline.tui.screens.servers import ServersScreen
from wakeline.tui.screens.sessions import SessionsScreen
from wakeline.tui.screens.settings import SettingsScreen
from wakeline.tui.screens.setup import SetupScreen
from wakeline.tui.screens.sign_in import SignInScreen
from wakeline.tui.screens.system_prompt import SystemPromptEditor
from wakeline.tui.screens.usage import UsageScreen
from wakeline.tui.screens.web import WebScreen
from wakeline.tui.theme_watcher import ThemeWatcher
from wakeline.tui.widgets.options import Option

T = TypeVar("T")


class MainWindow(Protocol):
    """What the screens need of the window that they open over."""

    link: HostLink
    state: State
    composer: Composer
    theming: ThemeWatcher

    def tell(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None: ...

    def go_to_event(self, seq: int) -> None: ...

    def toggle_mouse(self) -> None: ...

    def action_to_prompt(self) -> None: ...

    async def action_shortcut(self, action: str) -> None: ...


class ScreenOpener:
    """This opens the screens of one session."""

    def __init__(self, app: App[None], window: MainWindow, session: LinkedSession) -> None:
        self._app = app
        self._window = window
        self._link = window.link
        self._session = session

    async def show(self, screen: s.Screen, text: str) -> None:
        """Show a screen. `text` is the output of the command that asked for it."""
        window = self._window
        session = self._session
        match screen:
            case s.CopyText():
                self._app.post_message(Copy(text))
            case s.EditSystemPrompt():
                self._submit("system", await self._ask(SystemPromptEditor(screen)))
            case s.FlashText():
                window.composer.activity.flash(text)
            case s.PickArgument():
                await self._pick_argument(screen)
            case s.PickModel():
                self._submit("model", await self._ask(ModelPicker(session, self._model_name)))
            case s.PickSession():
                chosen = await self._ask(SessionsScreen(self._link, session.id, window.state.workspace))
                self._submit("sessions" if chosen else "new", chosen)
            case s.PickSnapshot():
                await self._pick_snapshot()
            case s.PickTheme(names):
                usable = await asyncio.to_thread(usable_themes)
                self._submit("theme", await self._ask(ThemePicker(window.theming, names, usable)))
            case s.PickWorkspace():
                folders = await session.ask(lambda handle: handle.lookups.arguments("workspaces"))
                self._submit("workspaces", await self._ask(WorkspacePicker(folders)))
            case s.PreviewCommit():
                await self._commit(screen)
            case s.PreviewRewind():
                preview = await make_restore_screen(session, screen, refusal=text)
                if command := await self._ask(preview):
                    self._link.confirm_preview(session, command, again=preview.as_it_is)
            case s.ShowDiff(span):
                await self._review_changes(span)
            case s.ShowHelp():
                await self._ask(HelpScreen(await session.ask(lambda handle: handle.lookups.commands())))
            case s.ShowInspector():
                await self.inspect(None)
            case s.ShowJobs():
                await self._ask(JobsScreen(session))
            case s.ShowLedger():
                window.go_to_event(window.state.seq)
            case s.ShowOutput(title):
                await self._ask(OutputScreen(title, text))
            case s.ShowServers():
                if command := await self._ask(ServersScreen(session)):
                    self._link.submit(command, to=session)
            case s.ShowSettings():
                await self._edit_settings()
            case s.ShowSetup():
                await self._set_up()
            case s.ShowSignIn(new_account):
                if report := await self._ask(SignInScreen(session, new_account=new_account)):
                    window.tell(report.text, report.level)
            case s.ShowUsage(days):
                await self._ask(UsageScreen(session, days))
            case s.ShowWebLink(link):
                await self._ask(WebScreen(link))
            case s.ToggleMouse():
                window.toggle_mouse()
            case s.UseTheme(theme):
                window.theming.choose(theme)
                window.composer.activity.flash(text)
            case s.WentBack():
                pass
            case _:
                assert_never(screen)

    async def offer_setup(self) -> None:
        if self._window.composer.prompt.text:  # The screen would take the rest of the sentence.
            self._window.tell("/setup helps you to pick and test a model.")
        else:
            await self._set_up()

    async def inspect(self, seq: int | None, page: str = "", *, find: str = "") -> None:
        await self._ask(Inspector(self._session, seq, page, find=find))

    async def follow_link(self, locations: Sequence[Location]) -> None:
        """Preview the place that a link names. The user chooses among several links, or among files of that name."""
        if not locations:
            self._window.composer.activity.flash("That names no path:line.")
            return
        if location := await self._pick_location(locations):
            files = await self._session.files()
            paths = await asyncio.to_thread(files.meant_by, location.path) or [location.path]
            if location := await self._pick_location([Location(path, location.line) for path in paths]):
                await self.preview_file(location)

    async def _pick_location(self, locations: Sequence[Location]) -> Location | None:
        if len(locations) == 1:
            return locations[0]
        by_name = {str(location): location for location in locations}
        chosen = await self._ask(Picker("Go to", [Option(name, name) for name in by_name], size="small"))
        return by_name.get(chosen or "")

    async def preview_file(self, location: Location, *, with_blame: bool = False) -> None:
        if await self._ask(FilePreview(self._session, location, with_blame=with_blame)):
            self._window.composer.prompt.add_word(mention(location.path))
            self._window.action_to_prompt()

    async def _review_changes(self, span: str) -> None:
        screen = ChangesScreen(self._session, span, preview=self.preview_file)
        next_step = await self._ask(screen)
        if screen.comments and next_step == "send":
            self._link.submit(comments_message(screen.comments), to=self._session)
        elif screen.comments:
            self._window.composer.put_before_draft(comments_message(screen.comments))
        if next_step == "commit":
            self._link.submit("/commit", to=self._session)

    async def _commit(self, preview: s.PreviewCommit) -> None:
        message = await self._ask(CommitScreen(self._session, preview))
        await self._session.ask(lambda handle: handle.changes.stop_drafting())
        self._submit(f"commit --preview {preview.key}", message)

    async def palette(self) -> None:
        groups = await self._session.ask(lambda handle: handle.lookups.menu())
        action = await self._ask(CommandPalette(groups))
        if not action:
            return
        if any(entry.command == action and entry.needs_an_argument for group in groups.values() for entry in group):
            prompt = self._window.composer.prompt
            prompt.put(f"{action} {prompt.whole_text}")
            self._window.action_to_prompt()
        else:
            await self._window.action_shortcut(action)

    @property
    def _model_name(self) -> str:
        settings = self._window.state.settings
        return settings.model_name if settings.model else ""

    async def _pick_argument(self, screen: s.PickArgument) -> None:
        arguments = await self._session.ask(lambda handle: handle.lookups.arguments(screen.command))
        options = [Option(name, name, meaning, current=name == screen.current) for name, meaning in arguments.items()]
        self._submit(screen.command, await self._ask(Picker(screen.title, options, size="small")))

    async def _pick_snapshot(self) -> None:
        snapshots = await self._session.ask(lambda handle: handle.rewinds.snapshots())
        options = [Option(name, name, detail) for name, detail in snapshots.items()]
        self._submit("snapshot load", await self._ask(Picker("Snapshots", options, size="small")))

    async def _edit_settings(self) -> None:
        fields = await asyncio.to_thread(preferences, self._window.state.settings)
        commands = await self._ask(SettingsScreen(self._session, fields))
        if commands is not None:
            self._window.composer.activity.flash("Saved.")
            for command in commands:
                self._link.submit(command, to=self._session)

    async def _set_up(self) -> None:
        screen = SetupScreen(self._session, self._model_name, self._window.state.settings.approvals)
        if model := await self._ask(screen):
            approvals = screen.approvals
            await self._link.ask_host(lambda host: host.save_choice({"approvals": approvals}))
            self._submit("approvals", approvals)
            self._submit("model", model)

    async def _ask(self, screen: Dialog[T]) -> T | None:
        """Open a screen, and wait for what it closes with. A key that is pressed twice opens it once."""
        if any(type(opened) is type(screen) for opened in self._app.screen_stack):
            return None
        return await self._app.push_screen_wait(screen)

    def _submit(self, command: str, argument: str | None) -> None:
        """Run the command, unless the screen that asked for its argument was closed without one."""
        if argument is not None:
            self._link.submit(f"/{command} {argument}", to=self._session)
