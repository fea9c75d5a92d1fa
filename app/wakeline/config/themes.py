"""Colour themes: JSON files, ours and the user's."""

from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path

from wakeline.config import environment
from wakeline.config.config import Config
from wakeline.config.files import read_object
from wakeline.config.schema import COLOUR
from wakeline.core.errors import UsageError

DEFAULT_THEME = "tokyo"
ADJUSTABLE = ("primary", "secondary", "surface", "muted")


@dataclass(frozen=True, slots=True)
class Theme:
    """Each colour is #rrggbb."""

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


_COLOURS = [field.name for field in fields(Theme)[1:]]


def user_themes_folder() -> Path:
    return environment.home() / "themes"


def theme_files() -> dict[str, Path]:
    """The user's replace ours of the same name."""
    folders = environment.bundled("themes"), user_themes_folder()
    return {file.stem.lower(): file for folder in folders for file in sorted(folder.glob("*.json"))}


def parse_colour(value: object, source: str) -> str:
    if not COLOUR.accepts(value):
        raise UsageError(f"{source} must be {COLOUR.described}, not {str(value)[:40]!r}.")
    return "#" + str(value).removeprefix("#").lower()


def load_theme(name: str) -> Theme:
    files = theme_files()
    if name.lower() not in files:
        raise UsageError(f"There is no theme called {name!r}. The themes are: {', '.join(files)}.")
    return _read(files[name.lower()])


def usable_themes() -> list[Theme]:
    found = []
    for file in theme_files().values():
        with suppress(UsageError):
            found.append(_read(file))
    return found


def _read(path: Path) -> Theme:
    data = read_object(path)
    if unknown := sorted(data.keys() - {*_COLOURS, "base", "$schema"}):
        raise UsageError(f"{path} has {unknown[0]!r}, which is none of: base, {', '.join(_COLOURS)}.")
    colours = {name: parse_colour(data[name], f"{name} in {path}") for name in _COLOURS if name in data}
    if len(colours) == len(_COLOURS):
        return Theme(path.stem.lower(), **colours)
    base = str(data.get("base", DEFAULT_THEME)).lower()
    ours = {file.stem: file for file in environment.bundled("themes").glob("*.json")}
    if base not in ours:
        raise UsageError(f"base in {path} must be one of: {', '.join(sorted(ours))}.")
    return replace(_read(ours[base]), name=path.stem.lower(), **colours)


def chosen_name(config: Config) -> str:
    return environment.variable("THEME") or str(config.values.get("theme", DEFAULT_THEME))


def chosen_theme(config: Config) -> tuple[Theme, list[str]]:
    """There is always one. What could not be used comes back as warnings."""
    warnings = []
    try:
        theme = load_theme(chosen_name(config))
    except UsageError as error:
        theme = _read(environment.bundled("themes") / f"{DEFAULT_THEME}.json")
        warnings.append(f"{error} The default theme is used.")
    saved = {} if environment.variable("THEME") else config.values.get("themeColors", {})
    for name in ADJUSTABLE:
        variable = f"THEME_{name.upper()}"
        if value := environment.variable(variable) or saved.get(name):
            try:
                theme = replace(theme, **{name: parse_colour(value, environment.spelling(variable) or name)})
            except UsageError as error:
                warnings.append(str(error))
    return theme, warnings
