"""Commands known to do nothing but read inside the workspace, judged by their options and paths."""

import glob
import os
import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from wakeline.config.environment import expanded
from wakeline.config.real_paths import lies_in
from wakeline.config.workspace import Workspace, git_folder
from wakeline.policy.blocked_in_git import may_print_blocked
from wakeline.policy.shell import Word

_COUNT = r"-[nc]?\+?\d*|--(lines|bytes)=\+?\d+|-[qv]"
_GREP = r"-[ABCm]?\d*|--(color|colour|context|max-count)(=\w+)?|--(line-number|ignore-case|count|files-with-matches)"
_GIT_DIFF = (
    r"-[pbwMsuz]|-U?\d+|--(cached|staged|stat|numstat|shortstat|name-only|name-status|check|no-color|patch|summary"
    r"|word-diff|no-patch|merge-base|(unified|diff-filter|color)=\w+)"
)
_GIT_LOG = (
    rf"{_GIT_DIFF}|-n\d*|-[SG].*|--(oneline|graph|all|decorate|reverse|follow|no-merges|first-parent"
    r"|(since|until|author|grep|date|max-count)(=.*)?|(pretty|format)=(?!.*%G).*)"
)
# Each command, with the options that it may have. Any other option asks.
READ_ONLY = {
    "cd": "",
    "pwd": "-[LP]",
    "echo": "-.*",
    "true": "",
    "ls": r"-[1AaCdFhilnpRrSst]+|--(all|color(=\w+)?)",
    "cat": "-[AbEensTv]+",
    "head": _COUNT,
    "tail": _COUNT,
    "wc": "-[clLmw]+",
    "grep": rf"{_GREP}|-[EFGHIPcehilLnoqrsvwx]+|--(include|exclude|exclude-dir)=.*",
    "rg": rf"{_GREP}|-[FHINSUcegilnoqstTvwx]+|--(files|no-heading|(glob|type)(=.*)?)",
    "find": "-(i?name|i?path|type|maxdepth|mindepth|not|o|a|size|print|prune|empty)",
    "git status": r"-[sbz]+|-u\w*|--(short|branch|ignored|porcelain(=\w+)?|untracked-files(=\w+)?)",
    "git diff": _GIT_DIFF,
    "git log": _GIT_LOG,
    "git show": _GIT_LOG,
    "git blame": r"-[wes]|-L[\d,+]*",
    "git branch": "-[arv]+|--(all|list|show-current)",
    "git ls-files": "-[cdmoz]+|--(cached|modified|others|exclude-standard)",
    "git rev-parse": "--(abbrev-ref|short|show-toplevel|is-inside-work-tree)",
}
# With any of these in a repository's own config, git runs a program of the repository's choosing, or looks elsewhere.
_GIT_RUNS_CODE = re.compile(
    r"(?i)\b(fsmonitor|textconv|external|command|program|showsignature|promisor|partialclone|worktree\w*)\b"
    r"|\[\s*(filter|include|pretty|format)"
)
_MOST_FILES = 50_000
_NOT_LOOKED_INTO = (".git", "node_modules", ".venv")


def read_only_name(words: list[Word], folders: Collection[Path], workspace: Workspace) -> str | None:
    """Its entry in READ_ONLY, if it is safe in each of the folders that it might run in."""
    if [word.text for word in words[:2]] == ["git", "--no-pager"]:
        words = [words[0], *words[2:]]
    length = 2 if words[0].text == "git" else 1
    name = " ".join(word.text for word in words[:length])
    if name not in READ_ONLY or len(name.split()) != length:
        return None
    return name if all(_is_safe(name, words[length:], folder, workspace) for folder in folders) else None


def _is_safe(name: str, words: list[Word], folder: Path, workspace: Workspace) -> bool:
    arguments = _expanded(words, folder)
    if arguments is None:
        return False
    ends = arguments.index("--") if "--" in arguments and name != "find" else len(arguments)
    options = [argument for argument in arguments[:ends] if argument.startswith("-")]
    operands = [argument for argument in arguments[:ends] if not argument.startswith("-")] + arguments[ends + 1 :]
    if not all(re.fullmatch(READ_ONLY[name], option) for option in options):
        return False
    if name == "echo":
        return True
    if (name == "cd" and len(operands) != 1) or (name == "git branch" and operands):
        return False
    # After an option that takes a value, `--` is that value and ends nothing.
    if any(operand.startswith("-") for operand in operands):
        return False
    if name.startswith("git"):
        if not _is_plain_repository(folder) or may_print_blocked([*name.split(), *arguments], folder, workspace):
            return False
        operands += [operand.rpartition(":")[2] for operand in operands]  # HEAD:.env
    searching = name in ("grep", "rg")
    if searching and not any(re.fullmatch(r"-\w*e\w*|--files", option) for option in options):
        operands = operands[1:]  # the pattern
    paths = [Path(os.path.realpath(folder / expanded(operand))) for operand in operands]
    if not all(workspace.contains(path) and not workspace.may_hold_secrets(path) for path in paths):
        return False
    recursive = name in ("rg", "find") or any(re.fullmatch(r"-\w*[rR]\w*", option) for option in options)
    tops = [path for path in paths if os.path.exists(path)]  # noqa: PTH110
    # An operand may be an option's value, in which case the search is of the folder itself.
    tops += [folder] if not tops or any(re.fullmatch(r"-\w*[ABCmegtT]|--\S+", option) for option in options) else []
    if recursive and any(lies_in(kept, top) for top in tops for kept in (*workspace.blocked, *workspace.own)):
        return False
    hidden = name == "grep" or any(re.fullmatch(r"-\w*[gt]\w*|--(glob|type).*", option) for option in options)
    return not (searching and recursive) or not any(_has_secrets(top, workspace, hidden=hidden) for top in tops)


def _expanded(words: list[Word], folder: Path) -> list[str] | None:
    arguments = []
    for word in words:
        # `.*` can match `..`, and expanding a pattern outside the folder would itself be a look outside.
        if word.glob and re.search(r"^[/~]|(^|/)\.(?!/)", word.glob):
            return None
        found = list(islice(glob.iglob(word.glob, root_dir=folder), 2001)) if word.glob else []  # noqa: PTH207
        if len(found) > 2000:
            return None
        arguments += sorted(found) or [word.text]
    return arguments


def _has_secrets(top: Path, workspace: Workspace, *, hidden: bool) -> bool:
    """Tell whether a search beneath it would read a secret file. It is taken to, if there are too many to look at."""
    secrecy, seen = workspace.secrecy(), 0
    for folder, folders, files in os.walk(top):
        seen += len(folders) + len(files)
        folders[:] = [name for name in folders if name not in _NOT_LOOKED_INTO and (hidden or name[0] != ".")]
        searched = (f"{folder}/{name}" for name in files if hidden or name[0] != ".")
        if seen > _MOST_FILES or any(map(secrecy.covers_file, searched)):
            return True
    return False


def _is_plain_repository(folder: Path) -> bool:
    for each in (folder, *folder.parents):
        if (each / ".git").exists():
            break
        if (each / "HEAD").is_file() and (each / "objects").is_dir():  # a bare one, which a clone can carry
            return False
    try:
        own = git_folder(folder)
        if own is None:
            return True
        shared = own / (own / "commondir").read_text().strip() if (own / "commondir").is_file() else own
        # Submodules have configs of their own.
        plain = not (shared / "modules").exists() and not (each / ".gitmodules").exists()
        return plain and not _GIT_RUNS_CODE.search((shared / "config").read_text(errors="replace"))
    except OSError:
        return False
