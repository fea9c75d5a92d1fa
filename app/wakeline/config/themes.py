"""Colour themes: JSON files, ours and the user's."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import cast

from wakeline.config import environment
from wakeline.config.config import Config, read_unchecked_field
from wakeline.config.formats.json_files import read_object
from wakeline.config.schema.defaults import DEFAULT_THEME, HEX_COLOUR
from wakeline.core.errors import UsageError
from wakeline.core.values import Json

ADJUSTABLE = ("primary", "secondary", "surface", "muted")


@dataclass(frozen=True, slots=True)
class Theme:
    """A theme's colours, each written as #rrggbb."""

    name: str
    background: str
    surface: str
    foreground: str
    muted: str
    primary: str
    secondary: str
    success: str
    warning: str
    error: str
    # The app then draws in the terminal's own colours, and the fields above are only for the web app.
    terminal_colours: bool = False

    @property
    def is_light(self) -> bool:
        red, green, blue = bytes.fromhex(self.background.removeprefix("#"))
        return 0.299 * red + 0.587 * green + 0.114 * blue > 127


_COLOURS = [field.name for field in fields(Theme) if field.name not in ("name", "terminal_colours")]
_FIELDS = ["base", "terminalColors", *_COLOURS]
_LEAST_LIKENESS = 0.75  # of a name to a field's, for it to count as a misspelling


def user_themes_folder() -> Path:
    return environment.home() / "themes"


def theme_files() -> dict[str, Path]:
    """Return each theme's file by its name. The user's replace ours of the same name."""
    folders = environment.bundled_folder("themes"), user_themes_folder()
    return {file.stem.lower(): file for folder in folders for file in sorted(folder.glob("*.json"))}


def _default_file() -> Path:
    return environment.bundled_folder("themes") / f"{DEFAULT_THEME}.json"


def _is_colour(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(HEX_COLOUR, value.strip()))


def parse_colour(value: object, source: str) -> str:
    if not _is_colour(value):
        raise UsageError(f"{source} must be a colour such as #7aa2f7, not {str(value)[:40]!r}.")
    return "#" + str(value).strip().removeprefix("#").lower()


def load_theme(name: str) -> Theme:
    files = theme_files()
    if name.lower() not in files:
        raise UsageError(f"There is no theme called {name!r}. The themes are: {', '.join(files)}.")
    return _read_theme(files[name.lower()])


def usable_themes() -> list[Theme]:
    themes = []
    for file in theme_files().values():
        with suppress(UsageError):
            themes.append(_read_theme(file))
    return themes


def _read_theme(path: Path) -> Theme:
    data = {name: value for name, value in read_object(path).items() if value is not None}
    # A note does no harm, but a colour or a base under a wrong name would silently do nothing.
    meant_to_count = (
        name
        for name, value in data.items()
        if _is_colour(value) or get_close_matches(name.lower(), _FIELDS, cutoff=_LEAST_LIKENESS)
    )
    if unknown := sorted(set(meant_to_count) - set(_FIELDS)):
        raise UsageError(f"{path} has {unknown[0]!r}, which is none of: base, {', '.join(_COLOURS)}.")
    colours = {name: parse_colour(data[name], f"{name} in {path}") for name in _COLOURS if name in data}
    if data.get("terminalColors") is True:
        return replace(_read_theme(_default_file()), name=path.stem.lower(), terminal_colours=True)
    if len(colours) == len(_COLOURS):
        return Theme(path.stem.lower(), **colours, terminal_colours=False)
    base = str(data.get("base", DEFAULT_THEME)).strip().lower()
    ours = {file.stem: file for file in environment.bundled_folder("themes").glob("*.json")}
    if base not in ours:
        raise UsageError(f"base in {path} must be one of: {', '.join(sorted(ours))}.")
    return with_colours(replace(_read_theme(ours[base]), name=path.stem.lower()), colours)


def with_colours(theme: Theme, colours: Mapping[str, str]) -> Theme:
    if colours and theme.terminal_colours:
        raise UsageError(f"The theme {theme.name} has the terminal's own colours. Change them in the terminal.")
    return replace(theme, **cast(Json, colours))


def chosen_name(config: Config) -> str:
    return environment.variable("THEME") or config.fields.theme


def chosen_theme(config: Config) -> tuple[Theme, list[str]]:
    """Return the theme to use, and a warning for each part of the user's choice that could not be used."""
    return _build_theme(config.fields.theme, config.fields.theme_colors.model_dump())


def first_theme() -> Theme:
    """Return the theme for the app's first frame, which is drawn before config has been checked."""
    colours = read_unchecked_field("themeColors")
    name = str(read_unchecked_field("theme") or DEFAULT_THEME).strip()
    theme, _warnings = _build_theme(name, colours if isinstance(colours, dict) else {})
    return theme


def _build_theme(saved_name: str, saved_colours: Json) -> tuple[Theme, list[str]]:
    """Load the theme that the environment or else config names, and replace the colours that they set."""
    warnings = []
    try:
        theme = load_theme(environment.variable("THEME") or saved_name)
    except UsageError as error:
        theme = _read_theme(_default_file())
        warnings.append(f"{error} The default theme is used.")
    saved = {} if environment.variable("THEME") else saved_colours
    for name in ADJUSTABLE:
        variable = f"THEME_{name.upper()}"
        if value := environment.variable(variable) or saved.get(name):
            try:
                theme = with_colours(theme, {name: parse_colour(value, environment.name_in_use(variable) or name)})
            except UsageError as error:
                warnings.append(str(error))
    return theme, warnings
