"""Commands known to do nothing but read inside the workspace, judged by their options and paths."""

import glob
import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from wakeline.config.disk.real_paths import lies_in
from wakeline.config.environment import expand_user
from wakeline.config.workspace.git import git_folder
from wakeline.config.workspace.workspace import Workspace
from wakeline.policy.shell.blocked_in_git import may_print_blocked
from wakeline.policy.shell.parser import Word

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
_RECURSIVE = r"-\w*[rR]\w*"
_NEEDS_NO_PATTERN_OPERAND = r"-\w*e\w*|--files"
_MAY_TAKE_A_VALUE = r"-\w*[ABCmegtT]|--\S+"
_CHOOSES_FILES = r"-\w*[gt]\w*|--(glob|type).*"  # With one of these, rg may search hidden files too.
_GLOB_MAY_LEAVE = re.compile(r"^[/~]|(^|/)\.(?!/)")
_MOST_GLOB_MATCHES = 2000
_MOST_SEARCHED_FILES = 50_000
_NOT_LOOKED_INTO = (".git", "node_modules", ".venv")


@dataclass(frozen=True, slots=True)
class _Command:
    """A command that READ_ONLY lists, with its globs expanded."""

    name: str
    arguments: list[str]
    options: list[str]
    operands: list[str]

    @classmethod
    def of(cls, name: str, arguments: list[str]) -> "_Command":
        end_of_options = len(arguments)
        if "--" in arguments and name != "find":
            end_of_options = arguments.index("--")
        before, after = arguments[:end_of_options], arguments[end_of_options + 1 :]
        options = [word for word in before if word.startswith("-")]
        operands = [word for word in before if not word.startswith("-")] + after
        return cls(name, arguments, options, operands)

    @property
    def is_git(self) -> bool:
        return self.name.startswith("git")

    @property
    def is_search(self) -> bool:
        return self.name in ("grep", "rg")

    def has_option(self, pattern: str) -> bool:
        return any(re.fullmatch(pattern, option) for option in self.options)

    def possible_paths(self) -> list[str]:
        if self.is_git:  # A path may follow a revision, as in HEAD:.env.
            return self.operands + [operand.rpartition(":")[2] for operand in self.operands]
        if self.is_search and not self.has_option(_NEEDS_NO_PATTERN_OPERAND):
            return self.operands[1:]
        return self.operands


def read_only_name(words: list[Word], folders: Collection[Path], workspace: Workspace) -> str | None:
    """Return a command's name in READ_ONLY, if it is safe in each of the folders that it might run in."""
    if [word.text for word in words[:2]] == ["git", "--no-pager"]:
        words = [words[0], *words[2:]]
    words_in_name = 2 if words[0].text == "git" else 1
    name = " ".join(word.text for word in words[:words_in_name])
    if name not in READ_ONLY or len(name.split()) != words_in_name:  # One quoted word, "git log", is not git.
        return None
    for folder in folders:
        arguments = _expand_globs(words[words_in_name:], folder)
        if arguments is None or not _is_safe(_Command.of(name, arguments), folder, workspace):
            return None
    return name


def _expand_globs(words: list[Word], folder: Path) -> list[str] | None:
    """Return the arguments that the shell would pass, or None if they cannot be checked."""
    arguments = []
    for word in words:
        if not word.glob:
            arguments.append(word.text)
            continue
        # `.*` can match `..`, and expanding a pattern outside the folder would itself be a look outside.
        if _GLOB_MAY_LEAVE.search(word.glob):
            return None
        matches = sorted(islice(glob.iglob(word.glob, root_dir=folder), _MOST_GLOB_MATCHES + 1))  # noqa: PTH207
        if len(matches) > _MOST_GLOB_MATCHES:
            return None
        arguments += matches or [word.text]
    return arguments


def _is_safe(command: _Command, folder: Path, workspace: Workspace) -> bool:
    if not all(re.fullmatch(READ_ONLY[command.name], option) for option in command.options):
        return False
    if command.name == "echo":
        return True
    if not _has_safe_operands(command):
        return False
    if command.is_git:
        words = [*command.name.split(), *command.arguments]
        if not _is_plain_repository(folder) or may_print_blocked(words, folder, workspace):
            return False
    paths = [Path(os.path.realpath(folder / expand_user(name))) for name in command.possible_paths()]
    if not all(workspace.contains(path) and not workspace.may_hold_secrets(path) for path in paths):
        return False
    if command.name in ("rg", "find") or command.has_option(_RECURSIVE):
        return _is_safe_to_descend(command, _starting_points(command, paths, folder), workspace)
    return True


def _has_safe_operands(command: _Command) -> bool:
    if command.name == "cd" and len(command.operands) != 1:
        return False
    if command.name == "git branch" and command.operands:  # It would make a branch.
        return False
    # After an option that takes a value, `--` is that value and ends nothing.
    return not any(operand.startswith("-") for operand in command.operands)


def _starting_points(command: _Command, paths: list[Path], folder: Path) -> list[Path]:
    """Return the places from which a recursive command may descend."""
    starts = [path for path in paths if os.path.exists(path)]  # noqa: PTH110
    # An operand may be an option's value, in which case the search is of the folder itself.
    if not starts or command.has_option(_MAY_TAKE_A_VALUE):
        starts.append(folder)
    return starts


def _is_safe_to_descend(command: _Command, starts: list[Path], workspace: Workspace) -> bool:
    off_limits = (*workspace.blocked, *workspace.own)
    if any(lies_in(path, start) for start in starts for path in off_limits):
        return False
    if not command.is_search:  # It prints only names.
        return True
    includes_hidden = command.name == "grep" or command.has_option(_CHOOSES_FILES)
    return not any(_has_secrets(start, workspace, includes_hidden=includes_hidden) for start in starts)


def _has_secrets(start: Path, workspace: Workspace, *, includes_hidden: bool) -> bool:
    """Tell whether a search from here would read a secret file. If there are too many to look at, say that it would."""
    secrecy = workspace.secrecy()
    seen = 0
    for folder, folders, files in os.walk(start):
        seen += len(folders) + len(files)
        if seen > _MOST_SEARCHED_FILES:
            return True
        if not includes_hidden:
            folders[:] = _without_hidden(folders)
            files = _without_hidden(files)
        folders[:] = [name for name in folders if name not in _NOT_LOOKED_INTO]
        if any(secrecy.covers_file(f"{folder}/{name}") for name in files):
            return True
    return False


def _without_hidden(names: list[str]) -> list[str]:
    return [name for name in names if name[0] != "."]


def _is_plain_repository(folder: Path) -> bool:
    """Tell whether git, run in this folder, would run no program that the repository has chosen."""
    for checkout in (folder, *folder.parents):
        if (checkout / ".git").exists():
            break
        if (checkout / "HEAD").is_file() and (checkout / "objects").is_dir():  # A clone can carry a bare repository.
            return False
    try:
        git = git_folder(folder)
        if git is None:
            return True
        if (git / "commondir").is_file():  # A worktree shares the config of the main checkout.
            git /= (git / "commondir").read_text().strip()
        if (git / "modules").exists() or (checkout / ".gitmodules").exists():  # Submodules have configs of their own.
            return False
        return not _GIT_RUNS_CODE.search((git / "config").read_text(errors="replace"))
    except OSError:
        return False
