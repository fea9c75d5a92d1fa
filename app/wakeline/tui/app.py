"""Wires the widgets to the host."""

import asyncio
import signal
import threading
import time
from typing import ClassVar

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from wakeline.core import events as e
from wakeline.core.state import State
from wakeline.host.chat import Notice
from wakeline.tui.link import HostLink, Offered, Opened, Told, Updated
from wakeline.tui.panels import Answered, ApprovalPanel, OfferPanel, Panel, QuestionPanel
from wakeline.tui.prompt import Prompt
from wakeline.tui.status import Activity, StatusBar
from wakeline.tui.transcript import Transcript

_HOW_TO_ANSWER = "Press Tab or click to answer."
_DEAF_S = 0.4
_SECOND_PRESS_S = 2.0


class WakelineApp(App[None]):
    CSS_PATH = "app.tcss"
    TITLE = "wakeline"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "interrupt", "Interrupt", id="interrupt"),
        Binding("ctrl+c", "back_out", "Clear, interrupt or quit", id="back-out", priority=True),
        Binding("ctrl+d", "leave", "Quit", id="leave", priority=True),
        Binding("pageup", "scroll_chat(-1, True)", "Page up", id="chat.page-up", priority=True),
        Binding("pagedown", "scroll_chat(1, True)", "Page down", id="chat.page-down", priority=True),
        Binding("ctrl+up", "scroll_chat(-1, False)", "Scroll up", id="chat.up"),
        Binding("ctrl+down", "scroll_chat(1, False)", "Scroll down", id="chat.down"),
    ]

    def __init__(self, link: HostLink, first_message: str = "") -> None:
        super().__init__()
        self.theme = "tokyo-night"
        self.state = State()
        self._link = link
        self._first_message = first_message
        self._transcript, self._activity, self._prompt = Transcript(), Activity(), Prompt()
        flags = link.launch.flags
        self._status = StatusBar("/".join(flags[name] for name in ("provider", "model") if name in flags))
        self._slot = Vertical(id="slot")
        self._panel: Panel | None = None
        self._asked: object = None  # what the panel shows
        self._keyed_at = self._backed_out_at = float("-inf")

    def compose(self) -> ComposeResult:
        yield from (self._transcript, self._slot, self._activity, self._prompt, self._status)

    def on_mount(self) -> None:
        if threading.current_thread() is threading.main_thread() and not self.is_headless:
            for number in (signal.SIGHUP, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, self.exit, None, 128 + number)
        self.call_after_refresh(self._start_host)

    def _start_host(self) -> None:
        self._link.start(self.post_message, greet=not self._first_message)
        if self._first_message:
            self._link.submit(self._first_message)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and event.key != "enter":
            self._keyed_at = time.monotonic()
        # Here, before the key is passed on, or the rest of a word typed quickly would be taken for answers.
        if self._panel and self._panel.has_focus and self._panel.is_typing(event):
            self.screen.set_focus(self._prompt)
            self._activity.rest(_HOW_TO_ANSWER)
        await super().on_event(event)

    def on_opened(self, message: Opened) -> None:
        if not self.state.seq:  # what was said while the first session opened still applies
            message.chat.items += self._transcript.chat.items
        if not message.state.turns:
            message.chat.items.insert(0, Notice(f"wakeline, working in {message.state.workspace}"))
        self._transcript.load(message.chat)
        self._show_state(message.state)

    def on_updated(self, message: Updated) -> None:
        self._transcript.apply(message.update)
        self._activity.apply(message.update)
        if isinstance(message.update, e.Record):
            self._show_state(message.state)

    def on_told(self, message: Told) -> None:
        self._transcript.add(message.notice)
        if message.unsent and not self._prompt.text and not message.unsent.startswith("/"):
            self._prompt.put(message.unsent)

    def on_offered(self, message: Offered) -> None:
        self._show_panel(OfferPanel(message.offer, message.choice), message.offer)

    def on_offer_panel_settled(self) -> None:
        self._show_panel(None, None)
        self._show_state(self.state)

    def on_ended(self) -> None:
        self.exit()

    def on_left(self) -> None:
        self.exit()

    def on_answered(self, message: Answered) -> None:
        self._transcript.follow()
        self._link.answer(message.answer)

    def on_prompt_submitted(self, message: Prompt.Submitted) -> None:
        self._transcript.follow()
        self._link.submit(message.text)
        if self._panel and self._panel.can_focus:
            self._panel.focus()

    def _show_state(self, state: State) -> None:
        self.state = state
        self._status.show(state)
        asked = state.pending
        if asked is not self._asked and not isinstance(self._panel, OfferPanel):
            if isinstance(asked, e.ApprovalRequested):
                self._show_panel(ApprovalPanel(asked), asked)
            else:
                self._show_panel(QuestionPanel(asked) if asked else None, asked)

    def _show_panel(self, panel: Panel | None, asked: object) -> None:
        if self._panel:
            self._prompt.focus()
            self._panel.remove()
        self._panel, self._asked = panel, asked
        if panel:
            self._slot.mount(panel)
            if time.monotonic() - self._keyed_at < _DEAF_S:
                panel.deaf_until = time.monotonic() + _DEAF_S
            if self._prompt.text and panel.can_focus:  # in mid-sentence, the next letter is not an answer
                self._activity.rest(_HOW_TO_ANSWER)
            elif panel.can_focus:
                panel.focus()
        else:
            self._activity.rest("")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "leave":
            return not self._prompt.text and len(self.screen_stack) == 1  # otherwise it deletes a character
        if action == "scroll_chat" and parameters[1] and self._panel and self._panel.has_focus:
            return not any(preview.max_scroll_y for preview in self._panel.query("Preview"))
        return True

    def action_interrupt(self) -> None:
        if isinstance(self._panel, OfferPanel):
            self._panel.choose("n")
        else:
            self._link.interrupt()

    def action_back_out(self) -> None:
        if self._prompt.text:
            self._prompt.clear()
        elif self._activity.working and time.monotonic() - self._backed_out_at > _SECOND_PRESS_S:
            self._backed_out_at = time.monotonic()
            self._link.interrupt()
        elif time.monotonic() - self._backed_out_at < _SECOND_PRESS_S:
            self.exit()
        else:
            self._backed_out_at = time.monotonic()
            self._activity.rest("Press Ctrl+C again to quit.")
            self.set_timer(_SECOND_PRESS_S, lambda: self._activity.rest(""))

    def action_leave(self) -> None:
        self.exit()

    def action_scroll_chat(self, direction: int, by_page: bool) -> None:
        rows = max(self._transcript.size.height - 2, 1) if by_page else 1
        self._transcript.scroll_relative(y=direction * rows, animate=False, immediate=True)
