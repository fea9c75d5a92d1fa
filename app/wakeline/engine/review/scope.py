"""What a review on demand covers, as the user's words after `/review now` give it."""

import os
import re
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from wakeline.core.errors import UsageError
from wakeline.core.text import one_line
from wakeline.engine.review.git_changes import branch_names, is_commit

_LONGEST_FOCUS = 2000  # characters
_QUOTED = re.compile(r"""(["'])(.*)\1""", re.DOTALL)
_SURELY_A_BASE = re.compile(r"^(?:-|origin/|upstream/)|[~^]|@\{")
_A_BASE_IF_ALONE = re.compile(r"/|^(?:main|master|trunk|develop|v?\d[\w.]*|[\da-f]{7,40})$")
_LEAST_LIKENESS = 0.75  # A word this like the name of a branch, out of 1, is taken for a slip.


@dataclass(frozen=True, slots=True, kw_only=True)
class Scope:
    in_git: bool
    staged: bool = False
    base: str = ""
    focus: str = ""  # This is what the reviewer is to look for.

    @property
    def subject(self) -> str:
        """Say what is reviewed, so that the user can see how their words were taken."""
        if not self.in_git:
            changes = "the last turn's changes"
        else:
            changes = "the staged changes" if self.staged else "the working tree"
        against = f" against {one_line(self.base)}" if self.base else ""
        looking_for = f' for "{one_line(self.focus)}"' if self.focus else ""
        return f"{changes}{against}{looking_for}"


def read_scope(words: str, root: Path, *, in_git: bool, staged: bool) -> Scope:
    """Take the first word for the base if git knows it, and the rest for what to look for. This runs git."""
    if staged and not in_git:
        raise UsageError("The work is not in a git repository here, so nothing is staged.")
    if len(words) > _LONGEST_FOCUS:
        raise UsageError(f"Say what to look for in at most {_LONGEST_FOCUS:,} characters.")
    first, *rest = words.split(maxsplit=1) or [""]
    if first and in_git and is_commit(root, first):
        return Scope(in_git=in_git, staged=staged, base=first, focus=_unquoted("".join(rest)))
    if first and _is_meant_as_base(first, root, in_git=in_git, is_alone=not rest):
        problem = "The work is not in a git repository here, so there is no base to compare with."
        if in_git:
            problem = f"git knows no branch or commit {one_line(first)!r}."
        raise UsageError(f"{problem} If that is what to look for, put it in quotes.")
    return Scope(in_git=in_git, staged=staged, focus=_unquoted(words))


def _is_meant_as_base(word: str, root: Path, *, in_git: bool, is_alone: bool) -> bool:
    """Tell whether a word that git does not know was meant as a base. Reviewing something else could pass wrongly."""
    if word[0] in "\"'" or os.path.lexists(root / word):
        return False
    if _SURELY_A_BASE.search(word):
        return True
    if not is_alone:
        return False
    is_like_a_branch = in_git and get_close_matches(word, branch_names(root), n=1, cutoff=_LEAST_LIKENESS)
    return bool(is_like_a_branch or _A_BASE_IF_ALONE.search(word))


def _unquoted(text: str) -> str:
    quoted = _QUOTED.fullmatch(text)
    return quoted[2] if quoted else text
