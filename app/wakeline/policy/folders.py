"""Following `cd` through a shell line, by its text alone, to say where its paths lead."""

import posixpath
import re
from dataclasses import dataclass, replace
from pathlib import Path

from wakeline.config.environment import expanded
from wakeline.policy.programs import is_option

_HOME = re.compile(r"\$(?:HOME|\{HOME(?::?[-?][^}]*)?\})(?=/|$)")
_HERE = re.compile(r"(?:\$PWD|\$\{PWD\}|\$\(pwd\)|`pwd`|~\+)(?=/|$)")
_MOST_PUSHED = 20


@dataclass(frozen=True, slots=True)
class Folders:
    """Where a shell stands. Each folder is absolute, or relative to the workspace, or None if it cannot be known."""

    current: str | None = "."
    previous: str | None = None
    pushed: tuple[str | None, ...] = ()

    def after(self, program: str, arguments: list[str]) -> "Folders":
        target = next((word for word in arguments if word == "-" or not is_option(word)), "~")
        if program == "cd":
            return self._moved_to(self.previous if target == "-" else self.locate(target))
        if program == "pushd":
            return replace(self._moved_to(self.locate(target)), pushed=(*self.pushed[-_MOST_PUSHED:], self.current))
        if program == "popd" and self.pushed:
            return replace(self._moved_to(self.pushed[-1]), pushed=self.pushed[:-1])
        return self

    def _moved_to(self, folder: str | None) -> "Folders":
        return replace(self, current=folder, previous=self.current)

    def locate(self, word: str) -> str | None:
        """Give the path that a word stands for here, or None if that depends on something unknown."""
        if home := _HOME.match(word):
            word = "~" + word[home.end() :]
        elif here := _HERE.match(word):
            word = "." + word[here.end() :]
        if not word or word.startswith(("$", "`")) or not word.isprintable():
            return None
        word = posixpath.expanduser(word)
        if word.startswith("/"):
            return posixpath.normpath(word)
        return self.current and posixpath.normpath(posixpath.join(self.current, word))


class PathNames:
    """The ways in which a rule may spell a path."""

    def __init__(self, workspace: Path) -> None:
        self._workspace, self._home = str(workspace), posixpath.normpath(expanded("~"))
        # In a workspace that holds the home folder, `*` has to be seen as `~/*`.
        self._is_project = _below(self._workspace, self._home) is None

    def of(self, path: str) -> tuple[str, str, str]:
        """Give it as it is, whole, and with `~`.

        A path in the workspace is not made whole, or a pattern that is in the workspace's name would match every call.
        """
        whole = posixpath.normpath(posixpath.join(self._workspace, path))
        if self._is_project and (inside := _below(self._workspace, whole)) is not None:
            return path, inside or ".", inside or "."
        in_home = _below(self._home, whole)
        return path, whole, whole if in_home is None else f"~/{in_home}".rstrip("/")


def _below(folder: str, path: str) -> str | None:
    """Give the rest of a path that is in the folder, which is empty for the folder itself."""
    start = folder.rstrip("/") + "/"
    return path[len(start) :] if f"{path}/".startswith(start) else None
