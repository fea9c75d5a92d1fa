"""What a sandboxed command must not do unasked, because no rewind could take it back.

The sandbox makes what is not recorded read-only. A line that plainly deletes such a thing asks first, and if the
user agrees it runs without that protection.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatch
from itertools import pairwise
from pathlib import Path

from wakeline.core.text import some_of
from wakeline.engine.rewind.sources import Source
from wakeline.policy.shell.parser import ASSIGNMENT, Step, Word

# Builds and package managers write these, and can make them again.
BUILD_OUTPUT = re.compile(
    r"node_modules|\.?venv|\.(?:tox|nox|next|nuxt|svelte-kit|turbo|gradle|hypothesis|dart_tool|stack-work)"
    r"|\.?[\w-]*cache|[._]?(?:build|dist|target|out)(?:[-_]\w+)*|[\w-]+-build[\w-]*|[\w.-]+\.egg-info"
    r"|bin|obj|_site|coverage|htmlcov|logs?|te?mp",
    re.IGNORECASE,
)
_LONGEST_LINE = 2000  # characters
_DELETES = {"rm", "rmdir", "unlink", "shred", "truncate", "rimraf"}
_WRAPPERS = {"sudo", "env", "command", "xargs", "find", "time", "timeout", "nice", "nohup", "npx", "busybox"}
_GIT_DELETES_IGNORED = re.compile(r"\bgit\b.* (?:clean\b.* -\w*(?:[xX]|ff)|stash\b.* (?:--all|-a)\b)")
_GIT_DELETES_HISTORY = re.compile(
    r"\bgit\b.* (?:(?:branch|tag|update-ref)\b.* (?:-\w*[dD]|--delete)\b|stash (?:drop|clear)\b"
    r"|reflog (?:expire|delete)\b|filter-(?:branch|repo)\b|(?:checkout|switch) -[BC]\b|branch (?:-f|--force)\b)"
)


def is_build_output(path: Path) -> bool:
    if path.is_dir():
        is_marked = any((path / name).exists() for name in ("CACHEDIR.TAG", "pyvenv.cfg"))
        return is_marked or bool(BUILD_OUTPUT.fullmatch(path.name)) or not any(path.iterdir())
    is_executable = bool(path.stat().st_mode & 0o111)
    return is_executable or path.suffix in (".o", ".a", ".so", ".log")


def may_delete(source: Source) -> bool:
    """Tell quickly whether `why_irreversible` could have anything to say."""
    return bool(source.written_by_redirection) or any(map(_is_destructive, source.steps))


def why_irreversible(source: Source, ignored: Collection[Path], read_only: Collection[Path], root: Path) -> str:
    """Say what the command may destroy that no rewind could bring back, or return "".

    `ignored` is all that the user would not find in git or in a checkpoint, and `read_only` is a part of that.
    """
    harmed: set[Path] = set()
    for step in source.steps:
        line = _line(step)
        if _GIT_DELETES_HISTORY.search(line):
            return (
                "It deletes or replaces a branch, a tag, a stash or a log of git's, which a rewind cannot bring back."
            )
        if _GIT_DELETES_IGNORED.search(line):
            harmed.update(path for path in ignored if path.is_relative_to(root))
        elif _deletes_files(step):
            harmed.update(_matching(step, _reached(source, _targets(step), ignored)))
        elif "mv" in _programs(step):
            harmed.update(_reached(source, step.words[1:], read_only, through_folders=False))
    harmed.update(_reached(source, source.written_by_redirection, read_only, through_folders=False))
    names = sorted(str(path.relative_to(root) if path.is_relative_to(root) else path) for path in harmed)
    return f"It may delete or overwrite what a rewind cannot bring back: {some_of(names, 5)}." if names else ""


def _line(step: Step) -> str:
    """Join a step's words, with no spaces left within them, so that a commit's message counts as one word."""
    return " ".join("_".join(word.text.split()) for word in step.words)[:_LONGEST_LINE]


def _programs(step: Step) -> set[str]:
    """Return the words that may name the program. After a wrapper such as `xargs` or `find -exec`, any may."""
    names = [word.rpartition("/")[2] for word in step.argv if not ASSIGNMENT.match(word)]
    return set(names if names and names[0] in _WRAPPERS else names[:1])


def _deletes_files(step: Step) -> bool:
    words = _programs(step)
    return bool(words & _DELETES) or "-delete" in words or ("rsync" in words and "--delete" in _line(step))


def _is_destructive(step: Step) -> bool:
    by_git = _GIT_DELETES_HISTORY.search(_line(step)) or _GIT_DELETES_IGNORED.search(_line(step))
    return bool(by_git) or _deletes_files(step) or "mv" in _programs(step)


def _targets(step: Step) -> list[Word]:
    """Return the words that may name what is deleted. What comes through a pipe may be anywhere in the folder."""
    return [*step.words[1:], Word(".")] if "xargs" in _programs(step) else step.words[1:]


def _matching(step: Step, paths: Iterable[Path]) -> Iterable[Path]:
    """Keep only the paths that a `find` with -name would delete. What lies deeper is read-only, or a build's."""
    words = step.argv
    patterns = [pattern for option, pattern in pairwise(words) if option in ("-name", "-iname")]
    if not patterns or "!" in words or "-not" in words:
        return paths
    return (path for path in paths if any(fnmatch(path.name, pattern) for pattern in patterns))


def _reached(
    source: Source, words: Sequence[Word], places: Collection[Path], *, through_folders: bool = True
) -> Iterator[Path]:
    """Yield what the words name at or within `places` and, with `through_folders`, the places within what they name."""
    for target in source.paths_of(words):
        if target in places or any(folder in places for folder in target.parents):
            yield target
        elif through_folders:
            yield from (place for place in places if place.is_relative_to(target))
