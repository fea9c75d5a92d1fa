"""Our environment variables and folders."""

import os
from pathlib import Path

from wakeline.core.errors import UsageError

_PREFIXES = ("WAKELINE_", "ABSTRACTCODE_", "ABSTRACT_")
# Their old spellings name another tool's files, which we never write to.
_OURS_ONLY = ("HOME", "STATE_FILE", "FLOW_STATE_FILE", "CHATGPT_STORE")


def expanded(path: str | Path) -> Path:
    """As in a shell, a ~ that names no home stays as it is. `Path.expanduser` would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def spelling(name: str) -> str | None:
    """The full name under which a variable such as BASE_URL is set."""
    prefixes = _PREFIXES[:1] if name in _OURS_ONLY else _PREFIXES
    return next((prefix + name for prefix in prefixes if os.environ.get(prefix + name, "").strip()), None)


def variable(name: str) -> str | None:
    full_name = spelling(name)
    return os.environ[full_name].strip() if full_name else None


def ignored_variables() -> list[str]:
    return [
        f"{prefix}{name} is ignored, because wakeline never writes to that tool's files. Set WAKELINE_{name} instead."
        for name in _OURS_ONLY[1:]
        for prefix in _PREFIXES[1:]
        if os.environ.get(prefix + name) and not variable(name)
    ]


def chatgpt_store() -> Path:
    return expanded(variable("CHATGPT_STORE") or home() / "chatgpt-auth.json").absolute()


def home() -> Path:
    if (path := expanded(variable("HOME") or "~/.wakeline")).parts[:1] == ("~",):
        raise UsageError("There is no home folder. Set HOME, or WAKELINE_HOME to where settings and sessions go.")
    return path.absolute()


def rules_folder() -> Path:
    return expanded(variable("RULES_DIR") or home() / "rules")


def skills_folder() -> Path:
    return expanded(variable("SKILLS_DIR") or home() / "skills").absolute()


def flows_folder() -> Path:
    return home() / "flows"


def code_has_full_access() -> bool:
    """Whether a flow's code node may ask for it."""
    given = variable("CODE_FULL_ACCESS") or os.environ.get("ABSTRACTRUNTIME_CODE_FULL_ACCESS", "")
    return given.strip().lower() in ("1", "true", "yes", "on")


def bundled(name: str) -> Path:
    """A data folder: inside the package in a wheel, at the top of the project in a checkout."""
    package = Path(__file__).parents[1]
    return package / "data" / name if (package / "data").is_dir() else package.parents[1] / name


def with_tilde(path: str | Path) -> str:
    top = os.path.realpath(os.path.expanduser("~"))  # noqa: PTH111
    return "~" + str(path)[len(top) :] if top != "/" and Path(path).is_relative_to(top) else str(path)
