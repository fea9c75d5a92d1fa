"""What a sandboxed command must not do unasked, because no rewind could take it back.

The sandbox makes what is not recorded read-only. A line that plainly deletes such a thing asks first, and may then.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from wakeline.core.text import some_of
from wakeline.engine.rewind.sources import Source
from wakeline.policy.shell import Step, Word

# Builds and package managers write these, and can make them again.
_BUILD_OUTPUT = re.compile(
    r"node_modules|\.?venv|\.?env|\.(?:tox|nox|next|nuxt|svelte-kit|turbo|gradle|hypothesis|dart_tool|stack-work)"
    r"|\.?[\w-]*cache|[._]?(?:build|dist|target|out)(?:[-_]\w+)*|[\w-]+-build[\w-]*|[\w.-]+\.egg-info"
    r"|bin|obj|_site|coverage|htmlcov|logs?|te?mp",
    re.IGNORECASE,
)
_DELETES = {"rm", "rmdir", "unlink", "shred", "truncate", "rimraf"}
_GIT_DELETES_IGNORED = re.compile(r"\bgit\b.* (?:clean\b.* -\w*(?:[xX]|ff)|stash\b.* (?:--all|-a)\b)")
_GIT_DELETES_HISTORY = re.compile(
    r"\bgit\b.* (?:(?:branch|tag|update-ref)\b.* (?:-\w*[dD]|--delete)\b|stash (?:drop|clear)\b"
    r"|reflog (?:expire|delete)\b|filter-(?:branch|repo)\b)"
)


def is_build_output(path: Path) -> bool:
    if path.is_dir():
        return bool(_BUILD_OUTPUT.fullmatch(path.name)) or (path / "CACHEDIR.TAG").exists() or not any(path.iterdir())
    return bool(path.stat().st_mode & 0o111) or path.suffix in (".o", ".a", ".so", ".log")


def may_delete(source: Source) -> bool:
    """Tell quickly whether `why_irreversible` could have anything to say."""
    return bool(source.written_by_redirection) or any(map(_is_destructive, source.steps))


def why_irreversible(source: Source, ignored: Collection[Path], read_only: Collection[Path], root: Path) -> str:
    """`ignored` is all that the user would not find in git or in a checkpoint, and `read_only` is a part of it."""
    harmed: set[Path] = set()
    for step in source.steps:
        line = _line(step)
        if _GIT_DELETES_HISTORY.search(line):
            return "It deletes a branch, a tag, a stash or a log of git's, which a rewind cannot bring back."
        if _GIT_DELETES_IGNORED.search(line):
            harmed.update(path for path in ignored if path.is_relative_to(root))
        elif _deletes_files(step):
            harmed.update(_reached(source, _targets(step), ignored))
        elif "mv" in _programs(step):
            harmed.update(_reached(source, step.words[1:], read_only, through_folders=False))
    harmed.update(_reached(source, source.written_by_redirection, read_only, through_folders=False))
    names = sorted(str(path.relative_to(root) if path.is_relative_to(root) else path) for path in harmed)
    return f"It may delete or overwrite what a rewind cannot bring back: {some_of(names, 5)}." if names else ""


def _line(step: Step) -> str:
    return " ".join(word.text for word in step.words)[:2000]


def _programs(step: Step) -> set[str]:
    """Any word may be the program, after a wrapper such as `xargs` or `find -exec`."""
    if step.words and step.words[0].text in ("git", "echo", "grep"):
        return set()
    return {word.text.rpartition("/")[2] for word in step.words}


def _deletes_files(step: Step) -> bool:
    words = _programs(step)
    return bool(words & _DELETES) or "-delete" in words or ("rsync" in words and "--delete" in _line(step))


def _is_destructive(step: Step) -> bool:
    by_git = _GIT_DELETES_HISTORY.search(_line(step)) or _GIT_DELETES_IGNORED.search(_line(step))
    return bool(by_git) or _deletes_files(step) or "mv" in _programs(step)


def _targets(step: Step) -> list[Word]:
    """Where the line does not spell them out, they may be anywhere in the folder."""
    words = step.words[1:]
    is_unknown = "xargs" in _programs(step) or any("$" in word.text or "`" in word.text for word in words)
    return [*words, Word(".")] if is_unknown else words


def _reached(
    source: Source, words: Sequence[Word], places: Collection[Path], *, through_folders: bool = True
) -> Iterator[Path]:
    for target in source.paths_of(words):
        if target in places or any(folder in places for folder in target.parents):
            yield target
        elif through_folders:
            yield from (place for place in places if place.is_relative_to(target))
