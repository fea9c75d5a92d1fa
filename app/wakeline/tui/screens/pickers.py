"""The pickers for models, themes and workspaces."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style

from wakeline.config import themes
from wakeline.config.models.providers import EMBEDDED, provider_named
from wakeline.config.themes import Theme
from wakeline.host.models.availability import ProviderModels
from wakeline.tui.drawing.colours import palette_of
from wakeline.tui.drawing.text import PLAIN
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.screens.picker import Picker
from wakeline.tui.theme_watcher import ThemeWatcher
from wakeline.tui.widgets.options import Option
from wakeline.tui.widgets.row_list import RowList

_THEME_GROUPS = {"dark": "Dark", "light": "Light", "own": "The terminal's own colours"}
_EMBEDDED_PREFIX = f"{EMBEDDED.name}/"
_EMBEDDED_DETAIL = "embedded; 3.4 GB, small tasks only"


async def look_for_models(session: LinkedSession) -> list[ProviderModels]:
    return await session.ask(lambda handle: handle.lookups.models())


def model_options(entries: list[ProviderModels], current: str = "") -> list[Option]:
    """Return an option for each model, with the embedded one last."""
    ordered = sorted(entries, key=lambda entry: provider_named(entry.provider).embedded)
    names = [f"{entry.provider}/{model}" for entry in ordered for model in entry.models]
    if current and current not in names:
        names.insert(0, current)
    options = []
    for name in names:
        detail = _EMBEDDED_DETAIL if name.startswith(_EMBEDDED_PREFIX) else ""
        options.append(Option(name, name, detail, current=name == current))
    return options


def typed_model(text: str) -> Option | None:
    """Return an option for a model that is not listed, if the text could be the name of one."""
    if " " in text and not text.startswith(
        _EMBEDDED_PREFIX
    ):  # Only a folder, for the embedded provider, can have a space.
        return None
    return Option(text, text, "not listed; use it anyway")


class ModelPicker(Picker):
    def __init__(self, session: LinkedSession, current: str) -> None:
        super().__init__("Model", None, hint="Search, or type PROVIDER/MODEL", size="short")
        self._session = session
        self._current = current

    def on_mount(self) -> None:
        self.attempt(self._load())

    async def _load(self) -> None:
        entries = await look_for_models(self._session)
        self.offer(model_options(entries, self._current), "No model was found.")
        if missing := [entry.provider for entry in entries if entry.problem]:
            self.show_message(f"Not reached: {', '.join(missing)}. Keys and addresses are in /settings.")

    def option_for_text(self, text: str) -> Option | None:
        return typed_model(text)


def _kind_of(theme: Theme) -> str:
    if theme.terminal_colours:
        return "own"
    return "light" if theme.is_light else "dark"


def _swatch_of(theme: Theme) -> tuple[Segment, ...]:
    palette = palette_of(theme)
    ground = PLAIN if theme.terminal_colours else Style(color=theme.foreground, bgcolor=theme.background, bold=False)
    colours = (palette.accent, palette.secondary, palette.good, palette.warning, palette.bad)
    return Segment(" Aa ", ground), *(Segment("■", ground + colour) for colour in colours), Segment(" ", ground)


def _theme_options(names: Sequence[str], usable: Sequence[Theme], current: str) -> list[Option]:
    options = []
    for kind, heading in _THEME_GROUPS.items():
        group = [theme for theme in usable if _kind_of(theme) == kind]
        options += [Option.heading(heading)] if group else []
        options += [
            Option(theme.name, theme.name, kind, current=theme.name == current, sample=_swatch_of(theme))
            for theme in group
        ]
    readable = {theme.name for theme in usable}
    return options + [Option(name, name, "broken") for name in names if name not in readable]


class ThemePicker(Picker):
    PREVIEWS = True
    BUTTONS: ClassVar[Mapping[str, str]] = {"enter": "Keep"}

    def __init__(self, theming: ThemeWatcher, names: Sequence[str], usable: Sequence[Theme]) -> None:
        super().__init__("Theme", _theme_options(names, usable, theming.chosen.name), size="sidebar")
        self._theming = theming

    def on_row_list_moved(self, message: RowList.Moved) -> None:
        async def preview(option: Option) -> None:
            self.show_message("")
            theme = self._theming.chosen if option.current else await asyncio.to_thread(themes.load_theme, option.value)
            self._theming.show(theme)

        if option := self.list.highlighted:
            self.attempt(preview(option))

    def close(self, result: str | None = None) -> None:
        self.workers.cancel_node(self)
        if result is None or self.query(".problem"):
            self._theming.show(self._theming.chosen)
        super().close(result)


class WorkspacePicker(Picker):
    BUTTONS: ClassVar[Mapping[str, str]] = {"enter": "Open"}

    def __init__(self, folders: Mapping[str, str]) -> None:
        current = next(iter(folders), None)  # The open workspace is listed first.
        options = [Option(name, name, detail, current=name == current) for name, detail in folders.items()]
        super().__init__("Workspaces", options, hint="Search the recent ones, or type a folder's path", size="small")

    def option_for_text(self, text: str) -> Option:
        return Option(text, text, "open this folder")
