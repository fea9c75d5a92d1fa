"""Following `cd` through a shell line, by its text alone, to say where its paths lead."""

import posixpath
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from wakeline.config.environment import expand_user
from wakeline.policy.shell.programs import is_option

_HOME_VARIABLE = re.compile(r"\$(?:HOME|\{HOME(?::?[-?][^}]*)?\})(?=/|$)")
_CURRENT_FOLDER = re.compile(r"(?:\$PWD|\$\{PWD\}|\$\(pwd\)|`pwd`|~\+)(?=/|$)")
_MOST_PUSHED = 20


@dataclass(frozen=True, slots=True)
class Folders:
    """Where a shell stands. Each folder is absolute, or relative to the workspace, or None if it cannot be known."""

    current: str | None = "."
    previous: str | None = None
    pushed: tuple[str | None, ...] = ()

    def after(self, program: str, arguments: list[str]) -> "Folders":
        """Return where the shell stands after this command."""
        if program == "cd":
            target = _target(arguments)
            return self._moved_to(self.previous if target == "-" else self.locate(target))
        if program == "pushd":
            moved = self._moved_to(self.locate(_target(arguments)))
            return replace(moved, pushed=(*self.pushed[-_MOST_PUSHED:], self.current))
        if program == "popd" and self.pushed:
            return replace(self._moved_to(self.pushed[-1]), pushed=self.pushed[:-1])
        return self

    def _moved_to(self, folder: str | None) -> "Folders":
        return replace(self, current=folder, previous=self.current)

    def locate(self, word: str) -> str | None:
        """Return the path that a word stands for here, or None if that depends on something unknown."""
        if home := _HOME_VARIABLE.match(word):
            word = "~" + word[home.end() :]
        elif here := _CURRENT_FOLDER.match(word):
            word = "." + word[here.end() :]
        if not word or word.startswith(("$", "`")) or not word.isprintable():
            return None
        word = posixpath.expanduser(word)
        if word.startswith("/"):
            return posixpath.normpath(word)
        if self.current is None:
            return None
        return posixpath.normpath(posixpath.join(self.current, word))


def _target(arguments: list[str]) -> str:
    """Return the folder that `cd` or `pushd` is told to go to."""
    return next((word for word in arguments if word == "-" or not is_option(word)), "~")


class Spellings(NamedTuple):
    """The ways in which a rule may spell one path."""

    given: str
    absolute: str
    with_tilde: str


class PathSpeller:
    def __init__(self, workspace: Path) -> None:
        self._workspace = str(workspace)
        self._home = posixpath.normpath(expand_user("~"))
        self._workspace_holds_home = _relative_to(self._workspace, self._home) is not None

    def spell(self, path: str) -> Spellings:
        """Spell a path in each way, except that one in the workspace stays relative.

        Otherwise a pattern that is in the workspace's name would match every call. That exception is not made in a
        workspace that holds the home folder, where `*` has to be seen as `~/*`.
        """
        absolute = posixpath.normpath(posixpath.join(self._workspace, path))
        in_workspace = _relative_to(self._workspace, absolute)
        if in_workspace is not None and not self._workspace_holds_home:
            relative = in_workspace or "."
            return Spellings(path, relative, relative)
        in_home = _relative_to(self._home, absolute)
        if in_home is None:
            return Spellings(path, absolute, absolute)
        return Spellings(path, absolute, f"~/{in_home}".rstrip("/"))


def _relative_to(folder: str, path: str) -> str | None:
    """Return the rest of a path that is in the folder, which is empty for the folder itself. Otherwise return None."""
    start = folder.rstrip("/") + "/"
    return path[len(start) :] if f"{path}/".startswith(start) else None
