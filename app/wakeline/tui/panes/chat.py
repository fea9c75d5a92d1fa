"""The chat pane: the transcript, and searching it."""

import asyncio
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Input

from wakeline.config.environment import with_tilde
from wakeline.core.state import State
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Item, matches_search
from wakeline.tui.drawing.welcome import Welcome
from wakeline.tui.link.messages import WelcomeReady
from wakeline.tui.panes.pane import Pane
from wakeline.tui.panes.transcript import Transcript
from wakeline.tui.widgets.controls import Choice, plain_text, text_field
from wakeline.tui.workers import start_worker


class Search(Horizontal):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "step(-1)", "Earlier match", id="search.earlier"),
        Binding("down", "step(1)", "Later match", id="search.later"),
        Binding("escape", "close", "Close", id="search.close"),
    ]

    def __init__(self, transcript: Transcript) -> None:
        self.field = text_field("Search the conversation")
        self._tally = plain_text("", "tally")
        buttons = [Choice("↑", "Earlier"), Choice("↓", "Later"), Choice("escape", "Close")]
        super().__init__(self.field, self._tally, *buttons)
        self._transcript = transcript
        self._matches: list[Item] = []
        self._match_index = 0

    def on_input_changed(self, message: Input.Changed) -> None:
        async def find(text: str, items: list[Item]) -> None:
            self._matches = await asyncio.to_thread(
                lambda: [item for item in items if text and matches_search(item, text)]
            )
            self._match_index = 0
            self.action_step(-1)

        start_worker(self, find(message.value.lower(), list(self._transcript.chat.items)), exclusive_group="latest")

    def on_input_submitted(self) -> None:
        self.action_step(-1)

    def on_choice_chosen(self, message: Choice.Chosen) -> None:
        if message.key == "escape":
            self.action_close()
        else:
            self.action_step(-1 if message.key == "↑" else 1)

    def action_step(self, step: int) -> None:
        text = self.field.value
        if self._matches:
            self._match_index = (self._match_index + step) % len(self._matches)
            self._tally.update(f"{self._match_index + 1} of {len(self._matches):,}")
            self._transcript.seek(text, self._matches[self._match_index])
        else:
            self._tally.update("no match" if text else "")
            self._transcript.seek(text, None)

    def action_close(self) -> None:
        self._transcript.seek("", None)
        self.remove()
        self.app.call_later(self.app.run_action, "to_prompt")


class ChatPane(Pane):
    key = "chat"

    def __init__(self) -> None:
        self.transcript = Transcript()
        super().__init__(self.transcript)
        self._welcome = Welcome("", is_over=True)

    def load(self, chat: Chat, state: State) -> None:
        """Show a session. One that has had no message begins with a welcome."""
        self._welcome = Welcome.to(with_tilde(state.workspace))
        if not state.turns:
            chat.items.insert(0, self._welcome)
        self.transcript.load(chat)

    def show(self, state: State) -> None:
        welcome = self._welcome
        model = state.settings.model_name if state.settings.model else ""
        if not welcome.is_over and (state.turns or model != welcome.model):
            welcome.model = model
            welcome.is_over = state.turns > 0
            self.transcript.redraw(welcome)

    def complete_welcome(self, ready: WelcomeReady) -> None:
        self._welcome.loaded = ready.loaded
        self._welcome.recent = ready.recent
        self.transcript.redraw(self._welcome)

    def uses_character(self, character: str) -> bool:
        return character in "ceo123456789"

    def enter(self) -> None:
        self.transcript.focus()

    async def search(self) -> None:
        if not self.query(Search):
            await self.mount(Search(self.transcript))
        self.query_one(Search).field.focus()
