"""Keeping the app in the chosen theme, also while its file is being edited."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from textual.app import App
from textual.timer import Timer

from wakeline.config import themes
from wakeline.config.themes import Theme
from wakeline.core.errors import UsageError
from wakeline.tui.drawing.colours import palette_of, textual_theme

_CHECK_EVERY_S = 1


class ThemeWatcher:
    def __init__(self, app: App[None], warn: Callable[[str], None]) -> None:
        self._app = app
        self._warn = warn
        self._serial_numbers = count()
        self._timer: Timer | None = None
        self._modified_ns: int | None = None
        self._watched_name = ""  # This theme's file is watched even while it is broken.
        self.chosen = themes.first_theme()  # The host gives any warnings, once it has opened.
        self._shown: Theme | None = None
        self.show(self.chosen)

    def show(self, theme: Theme) -> None:
        """Draw the app in a theme without choosing it, as a preview does."""
        if theme == self._shown:
            return
        self._shown = theme
        self.palette = palette_of(theme)
        old_name = self._app.theme
        name = f"wakeline-{next(self._serial_numbers)}"  # Textual restyles only when the name changes.
        self._app.register_theme(textual_theme(theme, name))
        if self._app.is_running:
            self._app.theme = name
        else:  # Setting it would have the styles read twice before the first frame.
            self._app.set_reactive(App.theme, name)
            self._app.stylesheet.set_variables(self._app.get_css_variables())
        self._app.unregister_theme(old_name)

    def choose(self, theme: Theme, name: str = "") -> None:
        """Show a theme and watch its file, or the file called `name` that it stands in for."""
        self.chosen = theme
        self._watched_name = name or theme.name
        self._modified_ns = None
        self.show(theme)
        if not self._timer:
            self._timer = self._app.set_interval(_CHECK_EVERY_S, self._reload_if_saved)
        self._timer.resume()
        self._app.call_later(self._reload_if_saved)

    async def _reload_if_saved(self) -> None:
        before = self._modified_ns
        now = self._modified_ns = await asyncio.to_thread(self._read_modified_ns)
        if before is None and now is None and self._timer:
            self._timer.pause()  # It is a built-in theme, which nobody edits.
        elif before is not None and now is not None and before != now:
            try:
                self.chosen = await asyncio.to_thread(themes.load_theme, self._watched_name)
                self.show(self.chosen)
            except UsageError as error:
                self._warn(f"{error} The colours stay as they were.")

    def _read_modified_ns(self) -> int | None:
        file = themes.theme_files().get(self._watched_name)
        with suppress(OSError):  # An editor may be in the middle of replacing it.
            if file and file.parent == themes.user_themes_folder():
                return file.stat().st_mtime_ns
        return self._modified_ns
