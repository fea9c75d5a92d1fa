"""Our environment variables and folders."""

import os
from functools import cache
from pathlib import Path

from wakeline.config.variable_names import FILE_VARIABLES, OLD_PREFIXES, full_names
from wakeline.core.errors import UsageError


def expand_user(path: str | Path) -> Path:
    """Expand a leading ~. As in a shell, one that names no home stays as it is, where `Path.expanduser` raises."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def name_in_use(name: str) -> str | None:
    """Return the full name under which a variable such as BASE_URL is set, or None if it is unset or blank."""
    for full_name in full_names(name):
        if os.environ.get(full_name, "").strip():
            return full_name
    return None


def variable(name: str) -> str | None:
    """Return the value of a variable such as BASE_URL, under whichever of its names it is set."""
    full_name = name_in_use(name)
    return os.environ[full_name].strip() if full_name else None


def ignored_variables() -> list[str]:
    """Return a warning for each variable that is set to name one of the old tools' files."""
    return [
        f"{prefix}{name} is ignored, because wakeline never writes to that tool's files. Set WAKELINE_{name} instead."
        for name in FILE_VARIABLES
        for prefix in OLD_PREFIXES
        if os.environ.get(prefix + name) and not variable(name)
    ]


def chatgpt_store() -> Path:
    return expand_user(variable("CHATGPT_STORE") or home() / "chatgpt-auth.json").absolute()


def home() -> Path:
    """Return the folder that holds wakeline's settings and sessions."""
    path = expand_user(variable("HOME") or "~/.wakeline")
    if path.is_relative_to("~"):  # The ~ could not be expanded.
        raise UsageError("There is no home folder. Set HOME, or WAKELINE_HOME to where settings and sessions go.")
    return path.absolute()


def user_config_path() -> Path:
    return home() / "config.json"


def rules_folder() -> Path:
    return expand_user(variable("RULES_DIR") or home() / "rules")


def skills_folder() -> Path:
    return expand_user(variable("SKILLS_DIR") or home() / "skills").absolute()


def flows_folder() -> Path:
    return home() / "flows"


def code_has_full_access() -> bool:
    """Tell whether a flow's code node may ask for full access."""
    return (variable("CODE_FULL_ACCESS") or "").lower() in ("1", "true", "yes", "on")


@cache
def bundled_folder(name: str) -> Path:
    """Return a folder of data that we ship. It is inside the package in a wheel, and at the top in a checkout."""
    package = Path(__file__).parents[1]
    if (package / "data").is_dir():
        return package / "data" / name
    return package.parents[1] / name


def with_tilde(path: str | Path) -> str:
    """Shorten a path for display, by writing the user's home folder as ~."""
    user_home = os.path.realpath(os.path.expanduser("~"))  # noqa: PTH111
    if user_home == "/" or not Path(path).is_relative_to(user_home):
        return str(path)
    return "~" + str(path)[len(user_home) :]
