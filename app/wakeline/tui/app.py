"""Wires the widgets to the host."""

import asyncio
import signal
import threading
import time
from pathlib import PurePath
from typing import ClassVar, Literal

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import TextArea

from wakeline.core import events as e
from wakeline.core.live import WorkChanged
from wakeline.core.locations import Location
from wakeline.core.state import State
from wakeline.core.text import count, well_formed
from wakeline.core.values import Settings
from wakeline.host.display.items import Notice
from wakeline.host.session.mentions import mention
from wakeline.tui.bars.status_bar import StatusBar
from wakeline.tui.bars.top_bar import TopBar
from wakeline.tui.composer.composer import Composer
from wakeline.tui.composer.prompt import Prompt
from wakeline.tui.input import clipboard
from wakeline.tui.input.click_guard import DOUBLE_CLICK_S, ClickGuard
from wakeline.tui.input.key_order import KeyOrder, TypedEvent
from wakeline.tui.input.right_click import RIGHT_BUTTON, open_menu
from wakeline.tui.input.stop_keys import StopKeys
from wakeline.tui.keys import KEYS
from wakeline.tui.link.host_link import HostLink
from wakeline.tui.link.messages import (
    ChatReplaced,
    DraftFound,
    DraftReturned,
    FirstRunFound,
    GpuMeasured,
    HistoryLoaded,
    MessageUnsent,
    NoticePosted,
    OfferMade,
    ScreenWanted,
    SessionOpened,
    SessionUpdated,
    SurroundingsChanged,
    TerminalWanted,
    ThemeFound,
    WelcomeReady,
)
from wakeline.tui.panes.chat import ChatPane
from wakeline.tui.panes.files import FilesPane
from wakeline.tui.panes.ledger import LedgerPane
from wakeline.tui.panes.pane_area import PaneArea
from wakeline.tui.panes.plan import PlanPane
from wakeline.tui.panes.transcript import Transcript
from wakeline.tui.pending.offer import OfferPanel
from wakeline.tui.pending.panel import Answered, Preview
from wakeline.tui.pending.slot import PendingSlot
from wakeline.tui.screen_loader import ScreenLoader
from wakeline.tui.terminal.handover import Handover
from wakeline.tui.theme_watcher import ThemeWatcher
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.text_view import LinkFollowed
from wakeline.tui.workers import start_worker

_STYLE_SHEETS = ("base", "panes", "prompt", "dialogs", "inspector", "settings")
LONG_TURN_S = 10.0  # After this long, the user has probably looked away.
# These turn the terminal's reports of clicks, and of every movement, on and off.
_MOUSE_ON = "\x1b[?1000h\x1b[?1003h"
_MOUSE_OFF = "\x1b[?1000l\x1b[?1003l"


class WakelineApp(App[None]):
    CSS_PATH: ClassVar[list[str | PurePath]] = [f"styles/{name}.tcss" for name in _STYLE_SHEETS]
    CLICK_CHAIN_TIME_THRESHOLD = DOUBLE_CLICK_S
    TITLE = "wakeline"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "Prompt, Dialog *"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(key.binding for key in KEYS if key.key),
        Binding("escape", "interrupt", "Interrupt", id="interrupt"),
        Binding("tab", "to_question", "Answer", id="answer", priority=True),
        Binding("ctrl+c", "back_out", "Clear, interrupt or quit", id="back-out", priority=True),
        Binding("ctrl+d", "leave", "Quit", id="leave", priority=True),
        # Most terminals send Ctrl+_ and Ctrl+/ alike. Those that do not have several names for them.
        Binding("ctrl+underscore,ctrl+shift+minus,ctrl+shift+underscore,ctrl+slash", "undo", "Undo", id="undo"),
        Binding("pageup", "page_chat(-1)", "Page up", id="chat.page-up", priority=True),
        Binding("pagedown", "page_chat(1)", "Page down", id="chat.page-down", priority=True),
        Binding("ctrl+up", "scroll_chat(-1)", "Scroll up", id="chat.up"),
        Binding("ctrl+down", "scroll_chat(1)", "Scroll down", id="chat.down"),
    ]

    def __init__(self, link: HostLink, first_message: str = "") -> None:
        super().__init__()
        launch = link.launch
        self.link = link
        self.theming = ThemeWatcher(self, warn=lambda text: self.tell(text, "warning"))
        model_flags = {name: launch.flags[name] for name in ("provider", "model") if name in launch.flags}
        self.state = State(workspace=str(launch.workspace), settings=Settings(**model_flags))
        self._first_message = first_message
        self._keys = KeyOrder(self, self._deliver)
        self._clicks = ClickGuard()

        self._chat = ChatPane()
        self._plan = PlanPane()
        self._ledger = LedgerPane()
        self._files = FilesPane()
        self._panes = PaneArea([self._chat, self._plan, self._ledger, self._files], remember=not launch.no_state)
        self._transcript = self._chat.transcript
        self.composer = Composer(link, self._keys)
        self._prompt = self.composer.prompt
        self._activity = self.composer.activity
        self._top = TopBar(self._panes)
        self._slot = PendingSlot(self.composer)
        self._status = StatusBar(self.state)
        self._stop_keys = StopKeys(self, link=link, composer=self.composer, slot=self._slot)
        self._screen_loader = ScreenLoader(self, self, link)
        self._handover = Handover(self, self._prompt)

        self._bell = True
        self._has_mouse = True

    def compose(self) -> ComposeResult:
        yield from (self._top, self._panes, self._slot, self.composer, self._status, self._slot.too_small)

    def on_mount(self) -> None:
        if threading.current_thread() is threading.main_thread() and not self.is_headless:
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit, None, 128 + signal.SIGTERM)
        self.app_resume_signal.subscribe(self, lambda _: self._set_mouse())  # Textual always switches it on.
        self.call_after_refresh(self._start_host)

    def _start_host(self) -> None:
        terminal = self._handover if self._handover.is_possible else None
        self.link.start(self.post_message, greet=not self._first_message, terminal=terminal)
        if self._first_message:
            self.link.submit(self._first_message)

    async def on_event(self, event: events.Event) -> None:
        if not event.is_forwarded:  # A forwarded event has been through here, and is on its way back up.
            if isinstance(event, events.Key | events.Paste):
                await self._keys.take(event)
                return
            if isinstance(event, events.MouseDown) and event.button == RIGHT_BUTTON:
                await open_menu(self, event)
                return
            if isinstance(event, events.MouseDown | events.MouseUp) and self._clicks.should_drop(event, self.screen):
                return
        await super().on_event(event)

    async def _deliver(self, event: TypedEvent) -> None:
        self._transcript.pacer.give_way_to_key()
        self._handover.note_key()
        if panel := self._slot.panel:  # A y too many for `git add -p` must approve nothing.
            panel.ignores_keys_until = max(panel.ignores_keys_until, self._handover.settled_at)
        if self._slot.take_key(event):
            return
        if self._panes.has_no_use_for(event):
            self.screen.set_focus(self._prompt)
        await super().on_event(event)

    def tell(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        self._transcript.add(Notice(text, level))

    # What the host says

    def on_session_opened(self, message: SessionOpened) -> None:
        if not self.state.seq:  # What was said while the first session opened still applies.
            message.chat.items += self._transcript.chat.items
        else:
            self._close_dialogs()
        self._chat.load(message.chat, message.state)
        self._ledger.load(message.records, message.steps)
        self._files.load(message.files, message.records)
        self._show_state(message.state)

    def on_welcome_ready(self, message: WelcomeReady) -> None:
        if message.session_id == self.state.id:
            self._chat.complete_welcome(message)

    def _close_dialogs(self) -> None:
        """Close every dialog, since they were about the session that has been left."""
        for screen in reversed(self.screen_stack[1:]):
            screen.dismiss()

    def on_chat_replaced(self, message: ChatReplaced) -> None:
        self._transcript.load(message.chat)
        self._panes.reveal("chat")

    def on_draft_returned(self, message: DraftReturned) -> None:
        self.composer.put_back(message.text)
        self.action_to_prompt()

    def on_message_unsent(self, message: MessageUnsent) -> None:
        self.composer.put_before_draft(message.text)
        self._activity.flash("The message was not sent.")

    def on_draft_found(self, message: DraftFound) -> None:
        self.composer.restore(message.text)

    def on_session_updated(self, message: SessionUpdated) -> None:
        update = message.update
        if isinstance(update, WorkChanged) and not update.working:
            self._alert_user("needs your answer" if message.state.pending else "has finished")
        elif isinstance(update, e.Record) and update.thread and isinstance(update.event, e.ApprovalRequested):
            self._alert_user("needs your answer")  # A sub-agent asks, while others may work on.
        self._transcript.apply(update)
        self._activity.apply(update)
        self.composer.show_buttons()
        if isinstance(update, e.Record):
            self._ledger.add(update)
            self._files.add(update)
            self._show_state(message.state)
            is_redo = isinstance(update.event, e.Rewound) and update.event.cause == "redo"
            if is_redo or isinstance(update.event, e.MessageSent):
                self.composer.clear_put_back()

    def _show_state(self, state: State) -> None:
        self.state = self._status.state = state
        self._top.session_title = state.name or state.title
        self._top.redraw()
        self._status.redraw()
        self._chat.show(state)
        self._plan.show(state)
        self._panes.note_contents(has_plan=not self._plan.is_empty, has_steps=state.turns > 0)
        self.composer.show(state)
        self._slot.show_pending(state)

    def _alert_user(self, news: str) -> None:
        if time.monotonic() < self._handover.settled_at:  # The user has only just come back, and so is looking.
            return
        if self._bell and (self._activity.elapsed_s >= LONG_TURN_S or not self.app_focus):
            self.bell()
            if self._driver and not self.app_focus:
                self._driver.write(f"\x1b]9;wakeline {news}\a")  # Some terminals show this as a desktop notification.

    def on_theme_found(self, message: ThemeFound) -> None:
        self.theming.choose(message.theme, message.file_name)

    def on_surroundings_changed(self, message: SurroundingsChanged) -> None:
        surroundings = message.surroundings
        self._bell = surroundings.config.fields.bell
        self._status.budgets = surroundings.config.budgets
        self._status.branch = surroundings.branch
        self._status.all_approved = surroundings.all_approved
        self._status.sandbox_works = surroundings.sandbox_works
        self._status.servers = surroundings.server_states
        self._status.redraw()

    def on_gpu_measured(self, message: GpuMeasured) -> None:
        self._status.gpu_percent = message.gpu_percent
        self._status.redraw()

    def on_history_loaded(self, message: HistoryLoaded) -> None:
        if message.is_whole:
            self._prompt.replace_history(message.history)
        else:
            self._prompt.sent[:0] = message.history

    def on_notice_posted(self, message: NoticePosted) -> None:
        self._transcript.add(message.notice)
        if message.notice.level in ("output", "error"):  # It answers something that the user has just done.
            self._transcript.follow()
            self._panes.reveal("chat")
        is_bare_command = message.unsent.startswith("/") and " " not in message.unsent.strip()
        if message.unsent and not is_bare_command and not self._prompt.text:
            self._prompt.put(message.unsent)

    def on_offer_made(self, message: OfferMade) -> None:
        self._slot.show(OfferPanel(message.offer, message.choice), message.offer)

    def on_terminal_wanted(self, message: TerminalWanted) -> None:
        start_worker(self, self._handover.serve(message.loan))

    def on_screen_wanted(self, message: ScreenWanted) -> None:
        self._screen_loader.with_opener(lambda opener: opener.show(message.screen, message.text), message.session)

    def on_first_run_found(self, message: FirstRunFound) -> None:
        self._screen_loader.with_opener(lambda opener: opener.offer_setup(), message.session)

    def on_quit_wanted(self) -> None:
        self.exit()

    # What the widgets say

    def on_offer_panel_settled(self) -> None:
        self._slot.show(None, None)
        self._slot.show_pending(self.state)

    def on_answered(self, message: Answered) -> None:
        self._transcript.follow()
        self.link.answer(message.answer)

    def on_prompt_submitted(self, message: Prompt.Submitted) -> None:
        if not message.text.startswith("/"):
            self._panes.reveal("chat")
        self._transcript.follow()
        self.link.submit_typed(message.text, self._slot.seen_by(message.begun_at))
        self._slot.after_message(message.begun_at)

    def on_text_area_changed(self) -> None:
        self.call_after_refresh(self._transcript.pacer.catch_up)
        if not self._prompt.text:
            self._slot.draft_cleared()

    def on_composer_scrolled(self, message: Composer.Scrolled) -> None:
        row = self._transcript.max_scroll_y if message.to_end else 0
        self._transcript.scroll_to(y=row, animate=False, immediate=True)

    async def on_invoked(self, message: Invoked) -> None:
        await self.action_shortcut(message.action)

    def on_transcript_event_wanted(self, message: Transcript.EventWanted) -> None:
        self.go_to_event(message.seq, focus=self._transcript.has_focus)

    def go_to_event(self, seq: int, *, focus: bool = True) -> None:
        self._panes.reveal("ledger")
        self.call_after_refresh(self._ledger.go_to, seq, focus)

    def on_ledger_pane_inspect(self, message: LedgerPane.Inspect) -> None:
        self._screen_loader.with_opener(lambda opener: opener.inspect(message.seq, find=message.find))

    def on_files_pane_picked(self, message: FilesPane.Picked) -> None:
        if message.attach:
            self._prompt.add_word(mention(message.path))
            self.action_to_prompt()
        else:
            self._screen_loader.with_opener(lambda opener: opener.preview_file(Location(message.path)))

    def on_link_followed(self, message: LinkFollowed) -> None:
        self._screen_loader.with_opener(lambda opener: opener.follow_link(message.locations))

    def on_pane_area_arranged(self) -> None:
        self._top.redraw()
        self._files.set_in_view("files" in self._panes.in_view)
        if not self._panes.screen.focused:  # The focus was in a pane that is now hidden.
            self.action_to_prompt()

    def on_copy(self, message: clipboard.Copy) -> None:
        self.copy_to_clipboard(message.text)

    def on_text_selected(self) -> None:
        if text := self.screen.get_selected_text():
            self.copy_to_clipboard(text)

    def copy_to_clipboard(self, text: str) -> None:
        """Copy through the terminal and through the system's program, since neither says whether it worked."""
        from wakeline.tui.screens.dialog import Dialog  # The first frame needs no screen.

        text = well_formed(text)
        super().copy_to_clipboard(text)
        start_worker(self, asyncio.to_thread(clipboard.copy, text))
        report = f"Copied {count(len(text), 'character')}."
        if isinstance(self.screen, Dialog):
            self.screen.show_message(report)
        else:
            self._activity.flash(report)

    # Keys

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Tell whether an action applies now. If it does not, its key goes to the widget that has the focus."""
        if action == "shortcut" and parameters == ("suspend",):
            return True
        if self._has_dialog:
            return action not in ("shortcut", "to_question", "leave", "scroll_chat", "page_chat")
        panel = self._slot.panel
        if action == "leave":  # Otherwise Ctrl+D deletes a character.
            return not self._prompt.text and self.focused in (self._prompt, panel)
        if action == "to_question":
            return bool(panel and panel.can_focus and not panel.has_focus_within and not self.composer.completing)
        if action == "page_chat":
            if panel and panel.has_focus:
                return not any(preview.max_scroll_y for preview in panel.query(Preview))
            return self.focused is self._prompt or self._chat.has_focus_within
        return True

    @property
    def _has_dialog(self) -> bool:
        return len(self.screen_stack) > 1

    async def action_shortcut(self, action: str) -> None:
        if action.startswith("/"):
            self.link.submit(action)
        else:
            await self.run_action(action)
        if any(key.action == action and key.opens_screen for key in KEYS):
            self.link.attempt(self, self._keys.ahead_of_keys(self._screen_loader.wait_until_open()))

    def action_to_prompt(self) -> None:
        self._prompt.focus()

    def action_suggest(self, text: str) -> None:
        self.composer.put_before_draft(text)
        self.action_to_prompt()

    def action_to_question(self) -> None:
        self._slot.focus_panel()

    def action_tab(self, name: str) -> None:
        self._panes.toggle(name)

    def action_pane(self, name: str) -> None:
        self._panes.visit(name)

    def action_maximise(self) -> None:
        self._panes.maximise()

    def action_reset_layout(self) -> None:
        self._panes.reset()

    async def action_search(self) -> None:
        self._panes.reveal("chat")
        await self._chat.search()

    def action_palette(self) -> None:
        self._screen_loader.with_opener(lambda opener: opener.palette())

    def action_context(self) -> None:
        self._screen_loader.with_opener(lambda opener: opener.inspect(None, "Tokens"))

    def action_inspect(self, seq: int) -> None:
        self._screen_loader.with_opener(lambda opener: opener.inspect(seq))

    def action_send(self) -> None:
        self._prompt.submit()
        self.action_to_prompt()

    def action_stop(self) -> None:
        self._stop_keys.stop(self.state)

    def action_cycle_mode(self) -> None:
        self.link.cycle_mode()

    def action_toggle_calls(self) -> None:
        self._transcript.toggle_all_calls()

    def action_wipe(self) -> None:
        self._transcript.wipe()

    def action_paste(self) -> None:
        self.link.attempt(self, self._keys.ahead_of_keys(self.composer.paste()))

    def action_edit_draft(self) -> None:
        self.link.attempt(self, self._keys.ahead_of_keys(self.composer.edit_draft()))

    def action_undo(self) -> None:
        if isinstance(self.focused, TextArea):
            self.focused.undo()

    def action_suspend(self) -> None:
        if self._handover.is_possible:
            self._handover.suspend()

    def _set_mouse(self) -> None:
        if self._driver:
            self._driver.write(_MOUSE_ON if self._has_mouse else _MOUSE_OFF)

    def toggle_mouse(self) -> None:
        self._has_mouse = not self._has_mouse
        self._set_mouse()
        self.tell("wakeline has the mouse." if self._has_mouse else "The terminal has the mouse. /mouse takes it back.")

    def action_interrupt(self) -> None:
        self._stop_keys.interrupt(self.state)

    def action_back_out(self) -> None:
        self._stop_keys.back_out(self.state)

    def action_leave(self) -> None:
        self.exit()

    def action_scroll_chat(self, rows: int) -> None:
        self._transcript.scroll_relative(y=rows, animate=False, immediate=True)

    def action_page_chat(self, pages: int) -> None:
        page_rows = max(self._transcript.size.height - 2, 1)  # Two rows stay in view.
        self.action_scroll_chat(pages * page_rows)
