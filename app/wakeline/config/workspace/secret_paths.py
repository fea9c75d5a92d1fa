"""Which paths may hold secrets. Reads, searches, attachments and read-only commands all ask this."""

from collections.abc import Iterable
from enum import Enum, auto
from pathlib import Path

from wakeline.config.disk.real_paths import fold_case
from wakeline.config.workspace.user_home import user_home
from wakeline.core.secret_names import (
    is_key_folder,
    is_secret_name,
    is_secret_variable,
    is_secrets_folder,
    is_source_file,
)


class _Holds(Enum):
    """What a folder may hold, judged by its path."""

    ANYTHING = auto()
    SETTINGS = auto()  # Any program may keep an `auth.json` or a `token` in a hidden folder of the user's home.
    SECRETS_OR_SOURCE = auto()
    ONLY_SECRETS = auto()


class SecretPaths:
    """Judges paths that are absolute and have their links resolved. It touches no disk, so a walk can ask of each."""

    def __init__(self, tops: Iterable[Path], secret_places: Iterable[Path]) -> None:
        self._tops = [str(top).rstrip("/") + "/" for top in tops]
        self._places = {fold_case(place) for place in secret_places}
        self._hidden_at_home = str(user_home()).rstrip("/") + "/."
        self._folders: dict[str, _Holds] = {}

    def covers_folder(self, path: str) -> bool:
        """Tell whether all in it is secret. One called `secrets` may be a package, so its files are judged singly."""
        return self._holds(path) is _Holds.ONLY_SECRETS

    def covers_file(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        holds = self._holds(folder)
        if holds is _Holds.ONLY_SECRETS or is_secret_name(name) or fold_case(path) in self._places:
            return True
        if holds is _Holds.ANYTHING or is_source_file(name):
            return False
        stem = name.lstrip(".").partition(".")[0]
        return holds is _Holds.SECRETS_OR_SOURCE or is_secret_variable(stem)

    def _holds(self, folder: str) -> _Holds:
        if folder not in self._folders:
            self._folders[folder] = self._judge(folder)
        return self._folders[folder]

    def _judge(self, folder: str) -> _Holds:
        parts = folder.split("/")
        above = (fold_case("/".join(parts[: end + 1])) for end in range(len(parts)))
        if any(map(is_key_folder, parts)) or not self._places.isdisjoint(above):
            return _Holds.ONLY_SECRETS
        # What the workspace itself, or a folder above it, is called says nothing.
        top = next((top for top in self._tops if f"{folder}/".startswith(top)), "/")
        if any(map(is_secrets_folder, f"{folder}/".removeprefix(top).split("/"))):
            return _Holds.SECRETS_OR_SOURCE
        is_a_project = top.startswith(self._hidden_at_home) and not top.endswith("/.config/")
        if folder.startswith(self._hidden_at_home) and not is_a_project:
            return _Holds.SETTINGS
        return _Holds.ANYTHING
