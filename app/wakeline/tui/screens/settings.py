"""The user's config.json as a form."""

from collections.abc import Mapping
from itertools import groupby
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll

from wakeline.config.environment import user_config_path, with_tilde
from wakeline.core.commands import SaveConfig
from wakeline.host.models.accounts import is_signed_in
from wakeline.host.settings.preferences import Preference, changes_from
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.screens.pickers import ModelPicker
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.controls import field, plain


class SettingsScreen(Dialog[bool]):
    """Closes with True once it has saved."""

    AUTO_FOCUS = "Input"
    BUTTONS: ClassVar[Mapping[str, str]] = {
        "ctrl+s": "Save",
        "ctrl+o": "Pick the model",
        "ctrl+t": "Theme",
        "ctrl+g": "ChatGPT",
    }

    def __init__(self, session: LinkedSession, preferences: list[Preference]) -> None:
        super().__init__(f"Settings in {with_tilde(user_config_path())}")
        self.add_class("-form")
        self._session = session
        self._signed_in = is_signed_in()
        self._fields = {each: field(each.hint, each.value, password=each.is_key) for each in preferences}

    def body(self) -> ComposeResult:
        with VerticalScroll(can_focus=False):
            for section, preferences in groupby(self._fields, lambda each: each.section):
                if section == "Addresses":
                    said = "signed in; ^g signs out" if self._signed_in else "not signed in; ^g signs in"
                    yield Horizontal(plain("ChatGPT", "label"), plain(f" {said}", "hint"), classes="field")
                yield plain(section, "section")
                for preference in preferences:
                    yield Horizontal(plain(preference.label, "label"), self._fields[preference], classes="field")

    def on_key(self, event: events.Key) -> None:
        if event.key in ("up", "down", "enter"):
            event.stop()
            (self.focus_previous if event.key == "up" else self.focus_next)()

    def pressed(self, key: str) -> None:
        if key == "ctrl+t":
            self.app.post_message(Invoked("/theme"))
        elif key == "ctrl+g" and any(each.value != widget.value for each, widget in self._fields.items()):
            self.say("Save what you have typed first.", problem=True)
        elif key == "ctrl+g":
            self.app.post_message(Invoked("/logout" if self._signed_in else "/login"))
            self.close()
        else:
            self.attempt(self._save() if key == "ctrl+s" else self._pick_model())

    async def _pick_model(self) -> None:
        model = next(iter(self._fields.values()))
        chosen = await self.app.push_screen_wait(ModelPicker(self._session, model.value))
        model.value = chosen or model.value

    async def _save(self) -> None:
        changes = changes_from({preference: widget.value for preference, widget in self._fields.items()})
        await self._session.send(SaveConfig(changes))
        self.close(True)
