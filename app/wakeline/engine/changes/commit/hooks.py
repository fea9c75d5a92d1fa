"""Finding what the session may have changed of the programs that git runs for a commit. This runs no git."""

import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

from wakeline.config.workspace.git import git_folder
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


def changed_controls(workspace: Path, records: Iterable[e.Record]) -> dict[Path, float]:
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
    files = [path for path in _files_in(git_controls(checkout, git_folder(workspace))) if _can_run_something(path)]
    if any(os.access(path, os.X_OK) for path in files):
        files += [path for pattern in _HOOK_SETTINGS for path in checkout.glob(pattern) if path.is_file()]
    changed_at = {path: max(path.lstat().st_ctime, path.stat().st_ctime) for path in files}
    return {path: time for path, time in changed_at.items() if time >= since}


def _files_in(places: list[Path]) -> Iterator[Path]:
    for place in places:
        yield from filter(Path.is_file, place.rglob("*") if place.is_dir() else [place])


def _can_run_something(path: Path) -> bool:
    if path.suffix == ".sample" or not os.access(path, os.R_OK):
        return False
    text = path.read_text(errors="replace")
    is_git_config = not os.access(path, os.X_OK) and re.search(r"(?m)^\s*\[[\w.-]+( \"|\])", text)
    return not is_git_config or bool(_RUNS_A_PROGRAM.search(text))
