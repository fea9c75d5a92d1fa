"""Replacing secrets by markers, and markers by secrets where the secret already was."""

import hashlib
import hmac
import os
import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, Protocol, TypeVar

from wakeline.core import secret_values as finding
from wakeline.core.secret_likeness import MARKER as MARKER
from wakeline.core.secret_likeness import could_be_ordinary, could_be_part_of_a_name
from wakeline.core.secret_values import Assignment, Span

T = TypeVar("T")

_PROCESS_KEY = os.urandom(32)
# Signed reasoning; a request's bytes, which are made from masked events; and the paths that a session's guards go by.
_UNALTERED = {"signed", "body", "blocked", "mounts"}
# Where a name can begin: not within another, though an escape, a colour or mysql's `-p` may come just before it.
_NAME_START = r"(?:(?<![A-Za-z0-9_])(?<![A-Za-z]-)|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[\[\d][mK])|(?<= -p))"
_NAME_END = r"(?!-?[A-Za-z0-9_])"
_MOST_PASSES = 16
_SURELY_NO_WORD = 12  # A shorter key may be a placeholder, such as "none" or "lm-studio".


class ValueSource(Protocol):
    """Secrets that change while a session runs, as those in a workspace's files do."""

    @property
    def values(self) -> Collection[str]: ...

    @property
    def assignments(self) -> Collection[Assignment]: ...

    def refresh(self, *, thorough: bool) -> None: ...

    def is_public(self, assignment: Assignment) -> bool: ...


class Secrets:
    def __init__(
        self,
        known: Iterable[str] = (),
        *,
        assignments: Iterable[Assignment] = (),
        sources: Sequence[ValueSource] = (),
        key: Callable[[], bytes] = lambda: _PROCESS_KEY,
    ) -> None:
        """`known` values are masked anywhere, and those of `assignments` beside their names in what programs print.

        A marker is a hash made with `key`, so that nobody who sees one can test guesses against it.
        """
        self._given = {value for value in known if len(value) >= _SURELY_NO_WORD or not could_be_ordinary(value)}
        self._assignments = set(assignments)
        self._sources = sources
        self._key = key

    def refresh(self, *, thorough: bool = False) -> None:
        """Look for new secrets. A `thorough` look is for when files may have appeared anywhere."""
        for source in self._sources:
            source.refresh(thorough=thorough)

    def known(self) -> Iterator[str]:
        yield from self._given
        for source in self._sources:
            yield from source.values

    def _marker(self, secret: str) -> str:
        return f"[secret:{hmac.digest(self._key(), secret.encode(errors='replace'), 'sha256').hex()[:6]}]"

    def _find(self, text: str, *, is_output: bool) -> Iterator[Span]:
        for value in self.known():
            if value in text:
                pattern = re.escape(value)
                if could_be_part_of_a_name(value):
                    pattern = _NAME_START + pattern + _NAME_END
                yield from (match.span() for match in re.finditer(pattern, text))
        yield from finding.well_known_shapes(text)
        for start, end in (*finding.passwords_in_urls(text), *finding.secrets_in_diffs(text)):
            # Other text may be a command that waits for approval, and a marker must not hide what would run.
            if is_output or not finding.has_shell_syntax(text[start:end]):
                yield start, end
        if is_output:
            yield from finding.secrets_in_env_lines(text)
            yield from finding.secrets_in_git_grep(text)
            yield from self._beside_their_names(text)

    def _beside_their_names(self, text: str) -> Iterator[Span]:
        for assignment in self._assignments.union(*(source.assignments for source in self._sources)):
            places = finding.places_of(assignment, text)
            if places and not any(source.is_public(assignment) for source in self._sources):
                yield from places

    def _spans(self, text: str, *, is_output: bool) -> list[Span]:
        """Give them in order. Those that overlap become one, and those that overlap a marker are left out."""
        spans: list[Span] = []
        found = sorted(self._find(text, is_output=is_output))
        markers = [match.span() for match in MARKER.finditer(text)] if found else []
        for start, end in found:
            following = bisect_right(markers, start, key=lambda marker: marker[1])
            if following < len(markers) and markers[following][0] < end:
                continue
            if spans and start < spans[-1][1]:
                spans[-1] = spans[-1][0], max(end, spans[-1][1])
            else:
                spans.append((start, end))
        return spans

    def _mask(self, text: str, *, is_output: bool, hidden: set[str] | None = None) -> str:
        """Go on until nothing is found, since a marker can lay bare its neighbour. Add what is masked to `hidden`."""
        for _ in range(_MOST_PASSES):
            spans = self._spans(text, is_output=is_output) if len(text) >= 6 else []
            if not spans:
                break
            if hidden is not None:
                hidden.update(text[start:end] for start, end in spans)
            pieces: list[str] = []
            position = 0
            for start, end in spans:
                pieces += text[position:start], self._marker(text[start:end])
                position = end
            text = "".join([*pieces, text[position:]])
        return text

    def mask(self, text: str) -> str:
        return self._mask(text, is_output=False)

    def mask_output(self, text: str) -> str:
        """Mask what a program printed. It may have just written a secret file, or printed an old version of one."""
        self.refresh()
        return self._mask(text, is_output=True)

    def unmask(self, text: str, source: str) -> str:
        """Put back the secrets that `source` holds. Any other marker stays."""
        if not MARKER.search(text):
            return text
        spans = [
            *self._find(source, is_output=True),
            *(span for _, span in finding.secrets_in_file("secret", source)),  # as a diff of it would show them
        ]
        held = {source[start:end] for start, end in spans}
        for is_output in (False, True):
            self._mask(source, is_output=is_output, hidden=held)
        by_marker = {marker(secret): secret for marker in (_unkeyed_marker, self._marker) for secret in held}
        return MARKER.sub(lambda match: by_marker.get(match[0], match[0]), text)

    def mask_all(self, value: T) -> T:
        """Mask every string in an event or in JSON data."""
        return self._walk(value)  # type: ignore[no-any-return]

    def _walk(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.mask(value)
        if isinstance(value, dict):
            return {self._walk(key): self._walk(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._walk, value))
        if is_dataclass(value) and not isinstance(value, type):
            names = (field.name for field in fields(value) if field.name not in _UNALTERED)
            return replace(value, **{name: self._walk(getattr(value, name)) for name in names})
        return value


def _unkeyed_marker(secret: str) -> str:
    """Give the marker that stands for it in a session stored by 0.1.0."""
    return f"[secret:{hashlib.sha256(secret.encode(errors='replace')).hexdigest()[:6]}]"


class MaskedStream:
    """Masks text that arrives in pieces by holding back the word, or the private key, that is still arriving."""

    _MOST_HELD = 20_000

    def __init__(self, secrets: Secrets, *, is_output: bool = False) -> None:
        self._secrets = secrets
        self._mask = secrets.mask_output if is_output else secrets.mask
        self._held = ""

    def feed(self, piece: str) -> str:
        text = self._held + piece
        # Most secrets are one word of ASCII, so text without spaces, such as Chinese, need not wait.
        cut = len(text.rstrip(_WORD))
        for phrase in (value for value in self._secrets.known() if value.strip(_WORD)):
            cut = _before_phrase(phrase, text, cut)
        key = text.rfind("-----BEGIN")
        if key >= 0 and "-----END" not in text[key:]:
            cut = min(cut, key)
        if len(text) - cut > self._MOST_HELD:
            text = self._mask(text)
            cut = max(len(text) - 500, 0)
        self._held = text[cut:]
        return self._mask(text[:cut])

    def flush(self) -> str:
        held, self._held = self._held, ""
        return self._mask(held)


def _before_phrase(phrase: str, text: str, cut: int) -> int:
    """Move a cut back if it would fall within a secret of several words, or within what may become one."""
    starts = range(max(cut - len(phrase) + 1, 0), cut)
    return next((start for start in starts if phrase.startswith(text[start : start + len(phrase)])), cut)


_WORD = "".join(map(chr, range(33, 127)))
