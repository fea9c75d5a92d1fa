"""Saying what a turn did to a repository, which a rewind leaves as it is, and how the user can take that back."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from wakeline.config.workspace.git import git_folder, head_branch, head_commit
from wakeline.core.values import Delta
from wakeline.core.versions import GitState, is_git

_MOST_PATHS = 8
_SHORT_ID_DIGITS = 10


def branch_switch(delta: Delta) -> str:
    """Name the change of branch in a change to a .git. Return "" if there was none."""
    before, after = GitState.of(delta.before), GitState.of(delta.after)
    if before.branch and after.branch and before.branch != after.branch:
        return f"the branch was {before.branch} and stays {after.branch}"
    return ""


def describe_head_change(delta: Delta) -> str:
    """Name the change of branch or of commit. Return "" if there was neither."""
    before, after = GitState.of(delta.before), GitState.of(delta.after)
    if switch := branch_switch(delta):
        return switch
    if after.commit and before.commit != after.commit:
        return f"HEAD was {before.commit[:_SHORT_ID_DIGITS] or 'unborn'} and stays {after.commit[:_SHORT_ID_DIGITS]}"
    return ""


def advice(irreversible: Sequence[Delta], restored: Sequence[str], root: Path) -> list[str]:
    """Return the commands that make the workspace's repository match the files once they are restored."""
    git_changes = (delta for delta in irreversible if delta.path in (".git", ".git/") and delta.before and delta.after)
    change = next(git_changes, None)
    if not change or change.doubtful or change.destroyed:
        return []
    git = git_folder(root)
    if not git:
        return []
    before, after = GitState.of(change.before), GitState.of(change.after)
    if not before.index or (head_branch(git), head_commit(git)) != (after.branch, after.commit):
        return []  # It has moved on since, and what the commands would undo may be the user's.
    commands = []
    if before.branch and before.branch != after.branch and before.commit:
        commands.append(shlex.join(["git", "symbolic-ref", "HEAD", f"refs/heads/{before.branch}"]))
    if before.branch == after.branch and before.commit and before.commit != after.commit:
        commands.append(f"git reset --soft {before.commit[:_SHORT_ID_DIGITS]}")
    if not commands and (before.branch, before.commit) != (after.branch, after.commit):
        return []  # HEAD was unborn or detached, and no short command is sure to be right.
    paths = [path for path in restored if not path.startswith("/") and not is_git(path)]
    if before.index != after.index and paths:
        is_short = len(paths) <= _MOST_PATHS and all(path.isprintable() for path in paths)
        commands.append(shlex.join(["git", "reset", "-q", "--", *paths]) if is_short else "git reset -q")
    if not commands:
        return []
    if happened := describe_head_change(change):
        return [f"In git, {happened}. To take that back too: {' && '.join(commands)}"]
    return [f"Git's index was changed, and stays so. To unstage what it may hold of these files: {commands[0]}"]
