"""Finding what the session may have changed of the programs that git runs for a commit. This runs no git."""

import os
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from fnmatch import fnmatch
from pathlib import Path

from wakeline.config.disk.real_paths import resolve_links
from wakeline.config.workspace.git import common_folder, git_folder
from wakeline.config.workspace.git_controls import git_controls
from wakeline.core import events as e

_CLOCK_SLACK_S = 0.05  # The times of files come from a coarser clock than ours.
_RUNS_A_PROGRAM = re.compile(r"(?im)(^|\])\s*(hookspath|fsmonitor|\w*program|\w*command|clean|smudge|process|path)\s*=")
# Well-known managers of hooks take their commands from these.
_HOOK_SETTINGS = (
    ".pre-commit-config.y*ml",
    "*lefthook*",
    ".huskyrc*",
    "*lint*staged*",
    ".overcommit.yml",
    "package.json",
)


def changed_controls(workspace: Path, records: Sequence[e.Record]) -> dict[Path, float]:
    """Return the hooks and settings that have changed since the agent first could change them, each with the time.

    A command's changes inside .git are not recorded, so the time of a file's last change is all there is to go by.
    """
    starts = (record for record in records if isinstance(record.event, e.CallStarted) and record.event.effect != "read")
    first_effect = next(starts, None)
    if not first_effect:
        return {}
    since = datetime.fromisoformat(first_effect.time).timestamp() - _CLOCK_SLACK_S
    checkout = next(
        (folder for folder in (workspace, *workspace.parents) if os.path.lexists(folder / ".git")), workspace
    )
    changed_at = dict(_programs_and_configs(checkout))
    if any(os.access(path, os.X_OK) for path in changed_at):
        changed_at |= {path: _last_change(path) for path in _hook_settings(checkout, workspace, records)}
    return {path: time for path, time in changed_at.items() if time >= since}


def _programs_and_configs(checkout: Path) -> Iterator[tuple[Path, float]]:
    """Yield each with the time of its last change. A hook also counts as changed when its folder is put in place."""
    git = git_folder(checkout)
    usual_folders = [common_folder(git) / "hooks"] if git else []
    links = {resolve_links(folder): folder for folder in usual_folders if folder.is_symlink()}
    for place in git_controls(checkout, git):
        if place.is_dir():
            folder_changed = _last_change(links.get(place, place))
            hooks = (path for path in place.rglob("*") if path.is_file() and path.suffix != ".sample")
            yield from ((path, max(_last_change(path), folder_changed)) for path in hooks)
        elif place.is_file() and _can_run_something(place):
            yield place, _last_change(place)


def _hook_settings(checkout: Path, workspace: Path, records: Sequence[e.Record]) -> Iterator[Path]:
    """Yield those at the top, and those that the session changed below it, as each package may have its own."""
    events = (record.event for record in records if isinstance(record.event, e.FilesChanged))
    changed = {workspace / delta.path for event in events for delta in event.changes}
    for path in {*checkout.iterdir(), *changed}:
        if any(fnmatch(path.name, pattern) for pattern in _HOOK_SETTINGS) and path.is_file():
            yield path


def _last_change(path: Path) -> float:
    return max(path.lstat().st_ctime, path.stat().st_ctime)


def _can_run_something(path: Path) -> bool:
    if not os.access(path, os.R_OK):
        return False
    text = path.read_text(errors="replace")
    is_git_config = not os.access(path, os.X_OK) and re.search(r"(?m)^\s*\[[\w.-]+( \"|\])", text)
    return not is_git_config or bool(_RUNS_A_PROGRAM.search(text))
