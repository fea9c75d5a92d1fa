"""An error in a file, a change to a file, and which errors a change has brought."""

import io
import re
import tokenize
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wakeline.core.text import well_formed
from wakeline.tools.files.encodings import codec_for
from wakeline.tools.files.grammars import language_of

LARGEST_CHECKED_BYTES = 500_000
_LINE_BREAK = re.compile(r"\r\n|\r|\n")  # `splitlines` knows more kinds of break than compilers do.
_POSITION = re.compile(r"(?:(?:line|column|char) |:)\d+")


@dataclass(frozen=True, slots=True)
class Diagnostic:
    path: Path
    line: int  # It is counted from 1.
    message: str
    line_text: str  # What stands on that line, by which the error is known again after it has moved.
    source: str = ""  # The language server that found it, if one did.
    code: str = ""  # That server's name for this kind of error.


@dataclass(frozen=True, slots=True)
class Edit:
    """A file's text before and after a change. None stands for no file."""

    path: Path
    before: str | None
    after: str | None
    changed_folder: bool = False  # It has been moved here, and `before` is its text in the other folder.


def text_of(data: bytes, path: Path) -> str:
    codec = codec_for(data)
    if codec == "utf-8" and language_of(path) == "python":
        with suppress(SyntaxError, LookupError, ValueError):  # A comment in its first lines may name another one.
            declared, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
            return well_formed(data.decode(declared))
    return well_formed(data.decode(codec, "replace")).removeprefix("\ufeff")


def read_text(path: Path) -> str | None:
    """Return a file's text, or None if it is missing, unreadable or too large to check."""
    try:
        if path.is_file() and path.stat().st_size <= LARGEST_CHECKED_BYTES:
            return text_of(path.read_bytes(), path)
    except OSError:
        pass
    return None


def lines_of(text: str) -> list[str]:
    """Return the lines without their indentation, which does not make an error another one."""
    return [line.strip() for line in _LINE_BREAK.split(text)]


def line_at(lines: list[str], number: int) -> str:
    return lines[number - 1] if 1 <= number <= len(lines) else ""


def new_among(after: Iterable[Diagnostic], before: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Return the errors that were not there before. Each earlier error accounts for one later one at most."""
    new = list(after)
    old = list(before)
    for identity in (_same_words_and_line, _same_kind_and_line, _same_words):
        new, old = _without_matches(new, old, identity), _without_matches(old, new, identity)
    return new


def _without_matches(
    these: list[Diagnostic], others: list[Diagnostic], identity: Callable[[Diagnostic], Hashable]
) -> list[Diagnostic]:
    unused = Counter(map(identity, others))
    unmatched = []
    for diagnostic in these:
        key = identity(diagnostic)
        if unused[key]:
            unused[key] -= 1
        else:
            unmatched.append(diagnostic)
    return unmatched


def _same_words(diagnostic: Diagnostic) -> Hashable:
    return diagnostic.path, _POSITION.sub("", diagnostic.message)


def _same_words_and_line(diagnostic: Diagnostic) -> Hashable:
    return _same_words(diagnostic), diagnostic.line_text


def _same_kind_and_line(diagnostic: Diagnostic) -> Hashable:
    """Match an error whose words have changed, as they do when a type that it names is renamed."""
    return diagnostic.code or diagnostic.message, diagnostic.path, diagnostic.line_text
