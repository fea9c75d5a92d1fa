"""Replacing secrets by markers, and markers by secrets where the secret already was."""

import hashlib
import hmac
import os
import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from wakeline.core.codec import field_names
from wakeline.core.secret_likeness import MARKER as MARKER
from wakeline.core.secret_likeness import (
    SHORTEST_MASKED_ANYWHERE,
    SURELY_NO_WORD,
    could_be_ordinary,
    could_be_part_of_a_name,
)
from wakeline.core.secret_output import secrets_in_diffs, secrets_in_env_lines, secrets_in_git_grep
from wakeline.core.secret_values import (
    Assignment,
    Span,
    has_shell_syntax,
    passwords_in_urls,
    places_of,
    secrets_in_file,
    well_known_shapes,
)

T = TypeVar("T")
_Finder = Callable[[str], Iterable[Span]]

_PROCESS_KEY = os.urandom(32)
_NEVER_MASKED = frozenset({"blocked", "mounts"})  # These fields of events hold the paths that a session's guards go by.
# A provider would refuse altered reasoning, and a request's bytes must be rebuilt exactly.
_STORED_UNMASKED = _NEVER_MASKED | {"signed", "body"}
# Where a name can begin: not within another, though an escape, a colour or mysql's `-p` may come just before it.
_NAME_START = r"(?:(?<![A-Za-z0-9_])(?<![A-Za-z]-)|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[\[\d][mK])|(?<= -p))"
_NAME_END = r"(?!-?[A-Za-z0-9_])"
_MOST_PASSES = 16
_MARKER_DIGITS = 6
_WORD_CHARACTERS = "".join(map(chr, range(ord("!"), ord("~") + 1)))  # These are all of ASCII that can be seen.
_MOST_HELD_CHARACTERS = 20_000
_HELD_AFTER_OVERFLOW = 500  # characters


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
        """Mask `known` values anywhere, and those of `assignments` beside their names in what programs print.

        A marker is a hash made with `key`, so that nobody who sees one can test guesses against it.
        """
        self._given = {value for value in known if len(value) >= SURELY_NO_WORD or not could_be_ordinary(value)}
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

    def mask(self, text: str) -> str:
        return self._mask(text, self._find_in_any_text)

    def mask_output(self, text: str) -> str:
        """Mask what a program printed. This reads the disk, as the program may have just written a secret file."""
        if text:
            self.refresh()
        return self._mask(text, self._find_in_output)

    def unmask(self, text: str, source: str) -> str:
        """Put back the secrets that `source` holds. Any other marker stays."""
        if not MARKER.search(text):
            return text
        secrets = self._secrets_in(source)
        by_marker = {_unkeyed_marker(secret): secret for secret in secrets}
        by_marker |= {self._marker(secret): secret for secret in secrets}
        return MARKER.sub(lambda match: by_marker.get(match[0], match[0]), text)

    def mask_all(self, value: T) -> T:
        """Mask every string in an event or in JSON data."""
        return self._walk(value, _NEVER_MASKED)  # type: ignore[no-any-return]

    def mask_to_store(self, event: T) -> T:
        """Mask an event, except for its signed reasoning. Whatever shows the event must mask it again."""
        return self._walk(event, _STORED_UNMASKED)  # type: ignore[no-any-return]

    def _walk(self, value: Any, unmasked: frozenset[str]) -> Any:
        if isinstance(value, str):
            return self.mask(value)
        if isinstance(value, dict):
            return {self._walk(key, unmasked): self._walk(item, unmasked) for key, item in value.items()}
        if isinstance(value, tuple) and hasattr(value, "_make"):  # It is a named tuple.
            return value._make(self._walk(item, unmasked) for item in value)
        if isinstance(value, list | tuple):
            return type(value)(self._walk(item, unmasked) for item in value)
        changes = {}
        for name in field_names(value.__class__) or ():
            original = getattr(value, name)
            if name not in unmasked and (masked := self._walk(original, unmasked)) is not original:
                changes[name] = masked
        return replace(value, **changes) if changes else value

    def _mask(self, text: str, find: _Finder, masked: set[str] | None = None) -> str:
        """Replace what `find` finds by markers, and add it to `masked`."""
        for _ in range(_MOST_PASSES):  # A marker can lay bare its neighbour, so this goes on until nothing is found.
            if len(text) < SHORTEST_MASKED_ANYWHERE:
                break
            spans = _without_overlaps(find(text), text)
            if not spans:
                break
            if masked is not None:
                masked.update(text[start:end] for start, end in spans)
            text = self._with_markers(text, spans)
        return text

    def _with_markers(self, text: str, spans: list[Span]) -> str:
        pieces = []
        position = 0
        for start, end in spans:
            pieces.append(text[position:start])
            pieces.append(self._marker(text[start:end]))
            position = end
        pieces.append(text[position:])
        return "".join(pieces)

    def _marker(self, secret: str) -> str:
        digest = hmac.digest(self._key(), secret.encode(errors="replace"), "sha256").hex()
        return f"[secret:{digest[:_MARKER_DIGITS]}]"

    def _secrets_in(self, source: str) -> set[str]:
        """Return every part of a text that may have been shown as a marker, in a read, in output or in a diff."""
        spans = list(self._find_in_output(source))
        spans += [span for _, span in secrets_in_file("secret", source)]  # A diff of it would have these masked.
        secrets = {source[start:end] for start, end in spans}
        self._mask(source, self._find_in_any_text, masked=secrets)
        self._mask(source, self._find_in_output, masked=secrets)
        return secrets

    def _find_in_any_text(self, text: str) -> Iterator[Span]:
        yield from self._find_known(text)
        yield from well_known_shapes(text)
        for start, end in (*passwords_in_urls(text), *secrets_in_diffs(text)):
            # The text may be a command that waits for approval, and a marker must not hide what would run.
            if not has_shell_syntax(text[start:end]):
                yield start, end

    def _find_in_output(self, text: str) -> Iterator[Span]:
        yield from self._find_known(text)
        yield from well_known_shapes(text)
        yield from passwords_in_urls(text)
        yield from secrets_in_diffs(text)
        yield from secrets_in_env_lines(text)
        yield from secrets_in_git_grep(text)
        yield from self._find_beside_their_names(text)

    def _find_known(self, text: str) -> Iterator[Span]:
        for value in self.known():
            if value not in text:
                continue
            pattern = re.escape(value)
            if could_be_part_of_a_name(value):
                pattern = _NAME_START + pattern + _NAME_END
            for match in re.finditer(pattern, text):
                yield match.span()

    def _find_beside_their_names(self, text: str) -> Iterator[Span]:
        assignments = self._assignments.union(*(source.assignments for source in self._sources))
        for assignment in assignments:
            places = places_of(assignment, text)
            if places and not any(source.is_public(assignment) for source in self._sources):
                yield from places


def _without_overlaps(spans: Iterable[Span], text: str) -> list[Span]:
    """Put spans in order. Those that overlap become one, and those that overlap a marker in the text are left out."""
    in_order = sorted(spans)
    if not in_order:
        return []
    markers = list(MARKER.finditer(text))
    joined: list[Span] = []
    for start, end in in_order:
        next_marker = bisect_right(markers, start, key=lambda marker: marker.end())
        if next_marker < len(markers) and markers[next_marker].start() < end:
            continue
        if joined:
            last_start, last_end = joined[-1]
            if start < last_end:
                joined[-1] = (last_start, max(end, last_end))
                continue
        joined.append((start, end))
    return joined


def _unkeyed_marker(secret: str) -> str:
    """Return the marker that stands for a secret in a session stored by 0.1.0."""
    digest = hashlib.sha256(secret.encode(errors="replace")).hexdigest()
    return f"[secret:{digest[:_MARKER_DIGITS]}]"


class MaskedStream:
    """Masks text that arrives in pieces by holding back the word, or the private key, that is still arriving."""

    def __init__(self, secrets: Secrets, *, is_output: bool = False) -> None:
        self._secrets = secrets
        self._mask = secrets.mask_output if is_output else secrets.mask
        self._held = ""

    def feed(self, piece: str) -> str:
        """Take the next piece, and return as much masked text as is safe to show."""
        text = self._held + piece
        cut = self._safe_length(text)
        if len(text) - cut > _MOST_HELD_CHARACTERS:
            text = self._mask(text)
            cut = max(len(text) - _HELD_AFTER_OVERFLOW, 0)
        self._held = text[cut:]
        return self._mask(text[:cut])

    def flush(self) -> str:
        held = self._held
        self._held = ""
        return self._mask(held)

    def _safe_length(self, text: str) -> int:
        """Return the length of the text before any secret that may still be arriving."""
        # Most secrets are one word of ASCII, so text without spaces, such as Chinese, need not wait.
        cut = len(text.rstrip(_WORD_CHARACTERS))
        for secret in self._secrets.known():
            is_a_phrase = bool(secret.strip(_WORD_CHARACTERS))
            if is_a_phrase:
                cut = _cut_before_phrase(secret, text, cut)
        key_start = text.rfind("-----BEGIN")
        if key_start >= 0 and "-----END" not in text[key_start:]:
            cut = min(cut, key_start)
        return cut


def _cut_before_phrase(phrase: str, text: str, cut: int) -> int:
    """Move a cut back if it would fall within a secret of several words, or within what may become one."""
    for start in range(max(cut - len(phrase) + 1, 0), cut):
        if phrase.startswith(text[start : start + len(phrase)]):
            return start
    return cut
