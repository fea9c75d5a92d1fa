"""What git would ignore, whether or not there is a repository."""

import re
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from wakeline.config.workspace.git import common_folder, git_folder
from wakeline.config.workspace.workspace import Workspace

# What tools make again by themselves, and nobody would miss.
CACHES = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".coverage", ".eslintcache", ".DS_Store"}
)
# These are never worth walking into, even where nothing ignores them. Naming one as the path still opens it.
NEVER_WALKED = frozenset({".git", "node_modules", "__pycache__", ".venv"})


# pathspec's regular expressions have a group of this name, which matches the slash after a folder's name.
_FOLDER_GROUP = "ps_d"
_AT_ANY_DEPTH = "^(?:.+/)?"
_MATCHES_NOTHING = "(?!)"


class _Pattern(NamedTuple):
    regex: re.Pattern[str]
    ignores: bool  # False for a line that begins with `!`
    is_for_path: bool  # It has a slash inside, and so is matched with the path and not with the name alone.


class IgnoreFile:
    def __init__(self, folder: str, lines: list[str]) -> None:
        self._source = folder, lines
        self._folder_length = len(folder.rstrip("/")) + 1
        self._patterns = [pattern for pattern in map(_parse_pattern, lines) if pattern]
        # Most names match nothing, and one search of the bare name says so far sooner than a hundred of the path.
        self._any_name = _join([pattern for pattern in self._patterns if not pattern.is_for_path])
        self._any_path = _join([pattern for pattern in self._patterns if pattern.is_for_path])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IgnoreFile) and self._source == other._source

    def verdict(self, path: str, name: str, is_folder: bool) -> bool | None:
        """Return True if this file ignores the path, False if it takes it back with `!`, and None if it is silent."""
        relative = path[self._folder_length :]
        if is_folder:
            name += "/"
            relative += "/"
        if self._any_name.match(name) or self._any_path.match(relative):
            for regex, ignores, is_for_path in reversed(self._patterns):
                match = regex.search(relative if is_for_path else name)
                # A pattern that matches only a folder above was already applied to that folder.
                if match and (not match.groupdict().get(_FOLDER_GROUP) or match.end() == len(match.string)):
                    return ignores
        return None


def _parse_pattern(line: str) -> _Pattern | None:
    try:
        pattern = GitIgnoreSpecPattern(line + "/*" if line.endswith("/**") else line)
    except (ValueError, re.error):  # git, too, skips a line that it cannot read.
        return None
    if pattern.include is None or not pattern.regex:
        return None
    return _Pattern(pattern.regex, ignores=pattern.include, is_for_path="/" in line.rstrip().rstrip("/"))


def _join(patterns: list[_Pattern]) -> re.Pattern[str]:
    """Make one regular expression that matches wherever any of these patterns does."""
    sources = []
    for pattern in patterns:
        source = pattern.regex.pattern
        if not source.startswith("^"):
            source = f".*{source}"
        if not pattern.is_for_path:
            source = source.removeprefix(_AT_ANY_DEPTH)
        sources.append(source.replace(f"(?P<{_FOLDER_GROUP}>", "(?:"))  # A group's name may be used only once.
    return re.compile("|".join(sources) or _MATCHES_NOTHING)


def load_ignores(folder: str, name: str = ".gitignore") -> list[IgnoreFile]:
    path = Path(folder, name)
    try:
        text = path.read_text(encoding="utf-8-sig", errors="surrogateescape") if path.is_file() else ""
    except OSError:
        return []
    return [IgnoreFile(folder, text.splitlines())] if text else []


def is_ignored(files: list[IgnoreFile], path: str, name: str, is_folder: bool) -> bool:
    for file in reversed(files):
        if (verdict := file.verdict(path, name, is_folder)) is not None:
            return verdict
    return False


def inherited_ignores(start: Path, workspace: Workspace) -> list[IgnoreFile]:
    """Return the ignore files of the folders above `start`, up to the repository's top.

    Those that would ignore `start` itself are dropped, since it was asked for by name.
    """
    upwards = [start, *start.parents]
    top = next((folder for folder in upwards if (folder / ".git").exists()), None)
    if top is None:
        top = workspace.root if start.is_relative_to(workspace.root) else start
    git = git_folder(top)
    files = load_ignores(str(top), str(common_folder(git) / "info" / "exclude")) if git else []
    from_the_top = reversed(upwards[: upwards.index(top) + 1])
    for folder, child in pairwise(from_the_top):
        files += load_ignores(str(folder))
        if is_ignored(files, str(child), child.name, is_folder=True):
            files = []
    return files
