"""Walking a folder as git would see it, whether or not there is a repository."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from wakeline.config.gitignore import NEVER_WALKED, inherited_ignores, is_ignored, load_ignores
from wakeline.config.real_paths import folded
from wakeline.config.workspace import GUARDED, Workspace, is_placeholder
from wakeline.core.errors import ToolError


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
    enters: Callable[[Found], bool] = lambda _: True,
    on_unreadable: Callable[[str], None] = lambda _: None,
) -> Iterator[Found]:
    """Level by level and in order of name, so that a cut list still shows the top. Links are not followed."""
    blocked = {folded(path) for path in workspace.blocked}
    cut = len(str(start).rstrip("/")) + 1
    queue = [(str(start), inherited_ignores(start, workspace))]
    for folder, ignores in queue:
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            on_unreadable(folder)
            continue
        if any(entry.name == ".gitignore" for entry in entries):
            ignores = ignores + load_ignores(folder)
        for entry in entries:
            name, path, is_folder = entry.name, entry.path, entry.is_dir(follow_symlinks=False)
            if (
                name == ".git"
                or (name[0] == "." and not hidden)
                or (blocked and folded(path) in blocked and workspace.is_blocked(Path(path)))
                or (name in GUARDED and is_placeholder(path))
            ):
                continue
            if not is_ignored(ignores, path, name, is_folder):
                yield (found := Found(path, path[cut:], name, is_folder, entry.is_symlink()))
                if is_folder and recursive and name not in NEVER_WALKED and enters(found):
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
