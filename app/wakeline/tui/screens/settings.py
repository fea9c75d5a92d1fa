"""The user's config.json as a form."""

from collections.abc import Mapping
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Input

from wakeline.config.environment import user_config_path, with_tilde
from wakeline.core.commands import SaveConfig
from wakeline.core.text import for_terminal
from wakeline.host.models import accounts
from wakeline.host.settings.preferences import SECTIONS, SWITCH, Preference, changes_from
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.screens.model_check import ModelCheckScreen
from wakeline.tui.screens.pickers import ModelPicker
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.controls import Tabs, plain_text, text_field
from wakeline.tui.widgets.selectors import Selector, Switch


class Field(Vertical):
    """A setting's name and control, with what it means beneath them."""

    def __init__(self, preference: Preference) -> None:
        self.preference = preference
        self.control = _control_for(preference)
        self.was_set = False  # A value has been picked, even if it is the saved one.
        self._explanation = plain_text(preference.explain(preference.value), "explanation")
        self._explanation.display = bool(preference.explanation)
        super().__init__(Horizontal(plain_text(preference.label, "label"), self.control), self._explanation)
        self.set_class(bool(preference.explanation), "-explained")

    @property
    def is_changed(self) -> bool:
        return self.control.value != self.preference.value

    def on_selector_changed(self) -> None:
        self.was_set = True
        self._explanation.update(for_terminal(self.preference.explain(self.control.value)))


def _control_for(preference: Preference) -> Input | Selector:
    if preference.choices is SWITCH:
        return Switch(preference.value)
    if preference.choices:
        return Selector(list(preference.choices), preference.value)
    return text_field(preference.hint, preference.value, password=preference.is_key)


class SettingsScreen(Dialog[list[str]]):
    """Once it has saved, the screen closes with the commands that bring the open session into line."""

    AUTO_FOCUS = ""
    BUTTONS: ClassVar[Mapping[str, str]] = {
        "ctrl+s": "Save",
        "ctrl+o": "Pick model",
        "ctrl+r": "Test",
        "ctrl+t": "Theme",
        "ctrl+g": "ChatGPT",
    }

    def __init__(self, session: LinkedSession, preferences: list[Preference], section: str = "General") -> None:
        super().__init__(f"Settings in {with_tilde(user_config_path())}")
        self.add_class("-form")
        self._session = session
        self._signed_in = accounts.is_signed_in()
        self._fields = [Field(preference) for preference in preferences]
        self._tabs = Tabs(list(SECTIONS), section)
        self._pages = {section: self._make_page(section) for section in SECTIONS}

    def _make_page(self, section: str) -> VerticalScroll:
        rows = [plain_text(SECTIONS[section], "introduction"), *self._fields_in(section)]
        if section == "Keys":
            status = "signed in; ^g signs out" if self._signed_in else f"^g {accounts.TITLE}"
            rows.append(Horizontal(plain_text("ChatGPT", "label"), plain_text(f" {status}", "hint")))
        page = VerticalScroll(*rows, can_focus=False)
        page.display = section == self._tabs.current
        return page

    def _fields_in(self, section: str) -> list[Field]:
        return [field for field in self._fields if field.preference.section == section]

    def body(self) -> ComposeResult:
        yield from (self._tabs, *self._pages.values())

    def on_mount(self) -> None:
        self._go_to(self._fields_in(self._tabs.current)[0])

    def _go_to(self, field: Field) -> None:
        self._tabs.select(field.preference.section)
        for section, page in self._pages.items():
            page.display = section == self._tabs.current
        self.set_focus(field.control, scroll_visible=False)
        self.call_after_refresh(field.scroll_visible, animate=False)

    def on_invoked(self, message: Invoked) -> None:
        message.stop()
        self._go_to(self._fields_in(message.action)[0])

    def on_key(self, event: events.Key) -> None:
        """The arrows and Tab go through the fields of all the pages, and Ctrl with PageUp or PageDown by pages."""
        steps = {"up": -1, "shift+tab": -1, "down": 1, "tab": 1, "enter": 1}
        if event.key in steps:
            controls = [field.control for field in self._fields]
            index = next((index for index, control in enumerate(controls) if control is self.focused), 0)
            self._go_to(self._fields[(index + steps[event.key]) % len(controls)])
        elif event.key in ("ctrl+pageup", "ctrl+pagedown"):
            self._go_to(self._fields_in(self._tabs.neighbour(1 if event.key == "ctrl+pagedown" else -1))[0])
        else:
            return
        event.stop()
        event.prevent_default()

    def press_button(self, key: str) -> None:
        if key == "ctrl+s":
            self.attempt(self._save())
        elif key == "ctrl+o":
            self.attempt(self._pick_model())
        elif key == "ctrl+r":
            self._test_model()
        elif key == "ctrl+t":
            self.app.post_message(Invoked("/theme"))
        elif key == "ctrl+g":
            self._sign_in_or_out()

    def _sign_in_or_out(self) -> None:
        if any(field.is_changed for field in self._fields):
            self.show_message("Save what you have typed first.", problem=True)
            return
        self.app.post_message(Invoked("/logout" if self._signed_in else "/login"))
        self.close()

    @property
    def _model_field(self) -> Field:
        return self._fields[0]

    def _test_model(self) -> None:
        model = self._model_field.control.value.strip()
        if any(field.is_changed for field in self._fields if field is not self._model_field):
            self.show_message("The test uses what is saved. Save what you have typed first.", problem=True)
        elif not model:
            self.show_message("Pick the model to test first.", problem=True)
        else:
            self.show_message("")
            self.app.push_screen(ModelCheckScreen(self._session, model))

    async def _pick_model(self) -> None:
        field = self._model_field
        if chosen := await self.app.push_screen_wait(ModelPicker(self._session, field.control.value)):
            field.control.value = chosen
            self._go_to(field)

    async def _save(self) -> None:
        changes = changes_from({field.preference: field.control.value for field in self._fields})
        await self._session.send(SaveConfig(changes))
        self.close([f"/{field.preference.place[0]} {field.control.value}" for field in self._fields if field.was_set])
