"""Keeping the app in the chosen theme, also while its file is being edited."""

import asyncio
from collections.abc import Callable
from itertools import count

from textual.app import App
from textual.timer import Timer

from wakeline.config import themes
from wakeline.config.themes import Theme
from wakeline.core.errors import UsageError
from wakeline.tui.drawing.colours import palette_of, textual_theme


class ThemeWatcher:
    def __init__(self, app: App[None], warn: Callable[[str], None]) -> None:
        self._app = app
        self._warn = warn
        self._numbers = count()
        self._timer: Timer | None = None
        self._stamp: int | None = None
        self._name = ""  # of the file to watch, even while that is broken
        self.chosen = themes.first_theme()  # the host gives the warnings, once it has opened
        self._shown: Theme | None = None
        self.show(self.chosen)

    def show(self, theme: Theme) -> None:
        """For now, as in a preview."""
        if theme != self._shown:
            self._shown, self.palette, before = theme, palette_of(theme), self._app.theme
            # Textual restyles only when the name changes.
            self._app.register_theme(textual_theme(theme, name := f"wakeline-{next(self._numbers)}"))
            if self._app.is_running:
                self._app.theme = name
            else:  # Setting it would have the styles read twice before the first frame.
                self._app.set_reactive(App.theme, name)
                self._app.stylesheet.set_variables(self._app.get_css_variables())
            self._app.unregister_theme(before)

    def choose(self, theme: Theme, name: str = "") -> None:
        self.chosen, self._name, self._stamp = theme, name or theme.name, None
        self.show(theme)
        self._timer = self._timer or self._app.set_interval(1, self._reload_if_saved)
        self._timer.resume()
        self._app.call_later(self._reload_if_saved)

    async def _reload_if_saved(self) -> None:
        before, self._stamp = self._stamp, await asyncio.to_thread(self._saved_at)
        if self._stamp is None and before is None and self._timer:
            self._timer.pause()  # one of ours, which nobody edits
        elif None not in (before, self._stamp) and before != self._stamp:
            try:
                self.chosen = await asyncio.to_thread(themes.load_theme, self._name)
                self.show(self.chosen)
            except UsageError as error:
                self._warn(f"{error} The colours stay as they were.")

    def _saved_at(self) -> int | None:
        file = themes.theme_files().get(self._name)
        try:
            return file.stat().st_mtime_ns if file and file.parent == themes.user_themes_folder() else self._stamp
        except OSError:  # an editor is in the middle of replacing it
            return self._stamp
