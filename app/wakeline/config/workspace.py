"""The folders that tools may work in."""

import os
import re
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wakeline.config import environment
from wakeline.config.environment import expanded
from wakeline.core.errors import ToolError

MOUNT_NAME = re.compile(r"[A-Za-z0-9_-]{1,32}")
PLACEHOLDER_MODE = 0o1700
PLACEHOLDER_JSON = b"{}\n"

_SECRET_FILE = re.compile(
    r"\.env(\.(?!example$|sample$|template$|dist$).*)?|.+\.env|\.envrc|.+\.(pem|key|p12|pfx|jks|keystore|kdbx|tfvars|tfstate)"
    r"|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|\.(netrc|npmrc|pypirc|pgpass|git-credentials|htpasswd)"
    r"|\.?(credentials|secrets?)(\.(json|ya?ml|toml|ini))?",
    re.IGNORECASE,
)
_SECRET_FOLDERS = {".ssh", ".aws", ".gnupg", ".kube", ".docker", ".abstract", ".abstractcode"}
GUARDED = {".git", ".wakeline", ".mcp.json"}


def is_secret_name(name: str) -> bool:
    return name.lower() in _SECRET_FOLDERS or bool(_SECRET_FILE.fullmatch(name))


@dataclass(frozen=True, slots=True)
class Workspace:
    """Every path here is absolute, with its links resolved."""

    root: Path
    mounts: Mapping[str, Path] = field(default_factory=dict)
    blocked: tuple[Path, ...] = ()
    own: tuple[Path, ...] = ()  # wakeline's config and state, which a workspace such as ~ contains

    def locate(self, text: str) -> Path:
        """Where a path really leads, which may be outside."""
        first, _, rest = text.partition("/")
        mounted = first in self.mounts and not os.path.lexists(self.root / first)
        path = self.mounts[first] / rest if mounted else self.root / expanded(text)
        return Path(os.path.realpath(path))

    def resolve(self, text: str) -> Path:
        if "\0" in text or len(text) > 4096:
            raise ToolError("That is not a valid path.")
        path = self.locate(text)
        if self.is_blocked(path):
            raise ToolError(f"The user has blocked {text}. Work without it.")
        if not self.contains(path):
            mounts = f" The mounts are: {', '.join(f'{name}/' for name in self.mounts)}." if self.mounts else ""
            example = Path(text).name if Path(text).name not in ("", "..") else "."
            raise ToolError(
                f'{text} is outside the workspace. Use a path relative to the workspace, such as "{example}".{mounts}'
            )
        return path

    def contains(self, path: Path) -> bool:
        inside = any(path.is_relative_to(top) for top in (self.root, *self.mounts.values()))
        return inside and not self.is_blocked(path)

    def is_blocked(self, path: Path) -> bool:
        return any(path.is_relative_to(blocked) for blocked in self.blocked)

    def name(self, path: Path) -> str:
        """The short form that the model and the user see, which `resolve` takes back."""
        if path.is_relative_to(self.root):
            return str(path.relative_to(self.root))
        for name, top in self.mounts.items():
            if path.is_relative_to(top) and not os.path.lexists(self.root / name):
                return str(name / path.relative_to(top))
        return str(path)

    def may_hold_secrets(self, path: Path) -> bool:
        in_folder = any(part.lower() in _SECRET_FOLDERS for part in path.parts)
        return in_folder or is_secret_name(path.name) or self.is_own(path)

    def is_guarded(self, path: Path) -> bool:
        """Whether a change to it could make something run, or change what wakeline allows."""
        return self.is_own(path) or any(part.lower() in GUARDED for part in Path(self.name(path)).parts)

    def is_own(self, path: Path) -> bool:
        return any(path.is_relative_to(own) for own in self.own)


def mounts_from_environment() -> tuple[dict[str, Path], list[str]]:
    """The mounts, and a warning for each line that was skipped."""
    text = environment.variable("WORKSPACE_MOUNTS") or os.environ.get("ABSTRACTGATEWAY_WORKSPACE_MOUNTS", "")
    mounts, warnings = {}, []
    for line in map(str.strip, text.splitlines()):
        if not line or line.startswith("#"):
            continue
        name, _, folder = map(str.strip, line.partition("="))
        path = expanded(folder)
        if MOUNT_NAME.fullmatch(name) and path.is_absolute() and path.is_dir():
            mounts[name] = path.resolve()
        else:
            warnings.append(f"The mount {line!r} is skipped: it must be name=/path, and the folder must exist.")
    return mounts, warnings


def is_placeholder(path: str | Path) -> bool:
    """Whether it is only there because a sandbox keeps that name from being taken."""
    try:
        status = os.lstat(path)
        if stat.S_IMODE(status.st_mode) != PLACEHOLDER_MODE:
            return False
        return not os.listdir(path) if stat.S_ISDIR(status.st_mode) else status.st_size == len(PLACEHOLDER_JSON)  # noqa: PTH208
    except OSError:
        return False


def git_folder(start: Path) -> Path | None:
    """The nearest repository's own folder. Found by reading files, because running git can run a repository's code."""
    for folder in (start, *start.parents):
        marker = folder / ".git"
        if marker.is_dir() and not is_placeholder(marker):
            return marker
        if marker.is_file() and os.access(marker, os.R_OK):
            return folder / marker.read_text(errors="replace").removeprefix("gitdir:").strip()
    return None


def git_branch(start: Path) -> str | None:
    try:
        folder = git_folder(start)
        head = (folder / "HEAD").read_text(errors="replace").strip() if folder else ""
    except OSError:
        return None
    return (head.removeprefix("ref: refs/heads/")[:100] if head.startswith("ref:") else head[:8]) or None
