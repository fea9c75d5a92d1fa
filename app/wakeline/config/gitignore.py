"""What git would ignore, whether or not there is a repository."""

import re
from pathlib import Path

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from wakeline.config.git import common_folder
from wakeline.config.workspace import Workspace, git_folder

# What tools make again by themselves, and nobody would miss.
CACHES = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".coverage", ".eslintcache", ".DS_Store"}
)
# Never worth walking into, even where nothing ignores them. Naming one as the path still opens it.
NEVER_WALKED = frozenset({".git", "node_modules", "__pycache__", ".venv"})


class IgnoreFile:
    def __init__(self, folder: str, lines: list[str]) -> None:
        self._source = folder, lines
        self._skip = len(folder.rstrip("/")) + 1
        self._patterns: list[tuple[re.Pattern[str], bool, bool]] = []
        for line in lines:
            try:
                pattern = GitIgnoreSpecPattern(line + "/*" if line.endswith("/**") else line)
            except (ValueError, re.error):  # git skips what it cannot read, too
                continue
            if pattern.include is not None and pattern.regex:
                self._patterns.append((pattern.regex, pattern.include, "/" in line.rstrip().rstrip("/")))
        # Most names match nothing, and one search of the bare name says so far sooner than a hundred of the path.
        self._any_name, self._any_path = (self._union(by_path) for by_path in (False, True))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IgnoreFile) and self._source == other._source

    def _union(self, by_path: bool) -> re.Pattern[str]:
        sources = [regex.pattern for regex, _, has_folder in self._patterns if has_folder == by_path]
        sources = [source if source.startswith("^") else f".*{source}" for source in sources]
        sources = [source if by_path else source.removeprefix("^(?:.+/)?") for source in sources]
        return re.compile("|".join(sources).replace("(?P<ps_d>", "(?:") or "(?!)")

    def verdict(self, path: str, name: str, is_folder: bool) -> bool | None:
        """True if ignored, False if taken back with `!`, None if it says nothing."""
        end = "/" if is_folder else ""
        name, relative = name + end, path[self._skip :] + end
        if self._any_name.match(name) or self._any_path.match(relative):
            for regex, ignores, by_path in reversed(self._patterns):
                match = regex.search(relative if by_path else name)
                # A pattern that matched a folder above has had its say there.
                if match and (not match.groupdict().get("ps_d") or match.end() == len(match.string)):
                    return ignores
        return None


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
    """From the folders above, up to the repository's top. None if they ignore `start`, which was asked for by name."""
    above = [start, *start.parents]
    top = next((folder for folder in above if (folder / ".git").exists()), None)
    top = top or (workspace.root if start.is_relative_to(workspace.root) else start)
    git = git_folder(top)
    files = load_ignores(str(top), str(common_folder(git) / "info" / "exclude")) if git else []
    for depth in range(above.index(top), 0, -1):
        files += load_ignores(str(above[depth]))
        if is_ignored(files, str(above[depth - 1]), above[depth - 1].name, True):
            files = []
    return files
