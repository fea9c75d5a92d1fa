"""The first run: what was found, a model, a test of it, and how much to ask."""

import asyncio
from collections.abc import Mapping
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.strip import Strip

from wakeline.config.models.providers import PROVIDERS, provider_named
from wakeline.core.modes import APPROVALS
from wakeline.core.text import count
from wakeline.host.models.availability import ProviderModels
from wakeline.host.settings.preferences import preferences
from wakeline.tui.drawing.text import PLAIN, fit
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.screens.model_check import ModelCheckScreen
from wakeline.tui.screens.picker import Picker
from wakeline.tui.screens.pickers import look_for_models, model_options, typed_model
from wakeline.tui.screens.settings import SettingsScreen
from wakeline.tui.widgets.base import Bar, Invoked
from wakeline.tui.widgets.controls import Tabs, plain_text
from wakeline.tui.widgets.options import Option
from wakeline.tui.widgets.row_list import RowList


def _title_of(name: str) -> str:
    provider = provider_named(name)
    return "Embedded" if provider.embedded else provider.title


class Findings(Bar):
    """A line for each provider, with how many models it has or why it has none."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[ProviderModels] = []

    def draw(self, width: int) -> list[Strip]:
        palette = self.palette
        rows = []
        for entry in self.entries:
            title = f"{fit(_title_of(entry.provider), 11):<12}"
            if entry.models:
                lead = [Segment("✓ ", palette.good), Segment(title, PLAIN)]
                finding = count(len(entry.models), "model")
            else:
                lead = [Segment("· ", palette.muted), Segment(title, palette.muted)]
                finding, _, _ = (entry.problem or "").partition(", or providers.")  # The line has room for one remedy.
            rows.append(Strip([*lead, Segment(fit(finding, width - 14), palette.muted)]))
        return rows


class SetupScreen(Picker):
    """The screen closes with the model. The approval mode that was picked is then in `approvals`."""

    PREVIEWS = True
    BUTTONS: ClassVar[Mapping[str, str]] = {
        "enter": "Start",
        "ctrl+t": "Test it",
        "ctrl+s": "Add a key",
        "ctrl+r": "Look again",
    }

    def __init__(self, session: LinkedSession, current: str, approvals: str) -> None:
        super().__init__("Welcome to wakeline", None, hint="Pick a model: search, or type PROVIDER/MODEL", size="tall")
        self.add_class("-form")
        self._session = session
        self._current = current
        self._findings = Findings()
        self._modes = Tabs(list(APPROVALS), approvals)
        self._meaning = plain_text("", "hint")

    @property
    def approvals(self) -> str:
        return self._modes.current

    def body(self) -> ComposeResult:
        yield from (self._findings, self.field, self.list, self._modes, self._meaning)

    def on_mount(self) -> None:
        self._select_mode(self.approvals)
        self.attempt(self._find_models())

    def option_for_text(self, text: str) -> Option | None:
        return typed_model(text)

    async def _find_models(self) -> None:
        self._findings.entries = entries = await look_for_models(self._session)
        self._findings.redraw()
        usual = {f"{name}/{provider.default_model}" for name, provider in PROVIDERS.items() if not provider.embedded}
        options = sorted(model_options(entries, self._current), key=lambda option: option.value not in usual)
        self.offer(options, "No model was found. Start Ollama or LM Studio and look again, or add a key.")

    def on_invoked(self, message: Invoked) -> None:
        message.stop()
        self._select_mode(message.action)

    def _select_mode(self, mode: str) -> None:
        self._modes.select(mode)
        self._meaning.update(f"Approvals (Tab changes): {APPROVALS[mode].lower()}")

    def on_key(self, event: events.Key) -> None:
        if event.key in ("tab", "shift+tab"):
            event.stop()
            self._select_mode(self._modes.neighbour(1 if event.key == "tab" else -1))

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        message.prevent_default()  # There is more to choose than the model.

    def press_button(self, key: str) -> None:
        self.show_message("")
        if key == "enter":
            super().press_button(key)
        elif key == "ctrl+t" and (option := self.list.highlighted):
            self.app.push_screen(ModelCheckScreen(self._session, option.value))
        elif key == "ctrl+s":
            self.attempt(self._add_key())
        elif key == "ctrl+r":
            self.attempt(self._find_models())

    async def _add_key(self) -> None:
        fields = await asyncio.to_thread(preferences)
        if await self.app.push_screen_wait(SettingsScreen(self._session, fields, "Keys")) is not None:
            await self._find_models()
