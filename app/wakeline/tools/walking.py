"""Walking a folder as git would see it, whether or not there is a repository."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from wakeline.config.workspace import Workspace
from wakeline.core.errors import ToolError

# Never worth walking into, even where nothing ignores them. Naming one as the path still opens it.
_SKIPPED = frozenset({".git", "node_modules", "__pycache__", ".venv"})


class _IgnoreFile:
    def __init__(self, folder: str, lines: list[str]) -> None:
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


def _load(folder: str, name: str = ".gitignore") -> list[_IgnoreFile]:
    path = Path(folder, name)
    try:
        text = path.read_text(encoding="utf-8-sig", errors="surrogateescape") if path.is_file() else ""
    except OSError:
        return []
    return [_IgnoreFile(folder, text.splitlines())] if text else []


def _ignored(files: list[_IgnoreFile], path: str, name: str, is_folder: bool) -> bool:
    for file in reversed(files):
        if (verdict := file.verdict(path, name, is_folder)) is not None:
            return verdict
    return False


def _inherited(start: Path, workspace: Workspace) -> list[_IgnoreFile]:
    """From the folders above, up to the repository's top. None if they ignore `start`, which was asked for by name."""
    above = [start, *start.parents]
    top = next((folder for folder in above if (folder / ".git").exists()), None)
    top = top or (workspace.root if start.is_relative_to(workspace.root) else start)
    files = _load(str(top), ".git/info/exclude")
    for depth in range(above.index(top), 0, -1):
        files += _load(str(above[depth]))
        if _ignored(files, str(above[depth - 1]), above[depth - 1].name, True):
            files = []
    return files


@dataclass(frozen=True, slots=True)
class Found:
    path: str
    relative: str  # to where the walk began
    name: str
    is_folder: bool
    is_link: bool


def walk(
    start: Path,
    workspace: Workspace,
    *,
    recursive: bool = True,
    hidden: bool = True,
    skip: Callable[[str], bool] = lambda _: False,
) -> Iterator[Found]:
    """Level by level and in order of name, so that a cut list still shows the top. Links are not followed."""
    blocked = {str(path) for path in workspace.blocked}
    cut = len(str(start).rstrip("/")) + 1
    queue = [(str(start), _inherited(start, workspace))]
    for folder, ignores in queue:
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            continue
        if any(entry.name == ".gitignore" for entry in entries):
            ignores = ignores + _load(folder)
        for entry in entries:
            name, path, is_folder = entry.name, entry.path, entry.is_dir(follow_symlinks=False)
            if name == ".git" or (name[0] == "." and not hidden) or path in blocked or skip(name):
                continue
            if not _ignored(ignores, path, name, is_folder):
                yield Found(path, path[cut:], name, is_folder, entry.is_symlink())
                if is_folder and recursive and name not in _SKIPPED:
                    queue.append((path, ignores))


def glob_matcher(patterns: str) -> Callable[[Found], bool]:
    """Globs that ignore case, separated by `|`. One with a slash is for the path, any other for the name."""
    globs = [glob.strip().removeprefix("./") for part in patterns.split("|") for glob in _expand_braces(part)]
    if not any(globs) or "*" in globs:
        return lambda _: True
    try:
        sources = [(GitIgnoreSpecPattern.pattern_to_regex(glob)[0] or "(?!)", "/" in glob) for glob in globs if glob]
        regexes = [(re.compile(source, re.IGNORECASE), by_path) for source, by_path in sources]
    except (ValueError, re.error):
        raise ToolError(f'{patterns!r} is not a valid glob. Use one such as "*.py" or "src/**/*.ts".') from None
    return lambda found: any(regex.search(found.relative if by_path else found.name) for regex, by_path in regexes)


def _expand_braces(glob: str) -> list[str]:
    braces = re.search(r"\{([^{}]*,[^{}]*)\}", glob)
    return [glob[: braces.start()] + each + glob[braces.end() :] for each in braces[1].split(",")] if braces else [glob]
