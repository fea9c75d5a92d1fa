"""Ranking names by how well a few typed letters match them."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")

_LONGEST_QUERY = 200
# These are the ways in which a name can hold the query, best first.
_AT_THE_START, _IN_THE_LAST_PART, _IN_A_FOLDER, _SCATTERED = range(4)


def best_matches(query: str, candidates: Iterable[T], name: Callable[[T], str] = str) -> list[T]:
    """Return the candidates whose names hold the query's letters in order, best first."""
    query = query.strip().lower()[:_LONGEST_QUERY]
    if not query:
        return list(candidates)
    # Each letter takes its first occurrence and never gives it back, so a failure costs one pass.
    letters = [re.escape(letter) for letter in query if letter != " "]
    in_order = re.compile("".join(f"[^{letter}]*+({letter})" for letter in letters))
    ranked = []
    for candidate in candidates:
        text = name(candidate).lower()
        if match := in_order.match(text):
            ranked.append((_rank(query, text, match), candidate))
    ranked.sort(key=lambda pair: pair[0])
    return [candidate for _, candidate in ranked]


def _rank(query: str, text: str, letters: re.Match[str]) -> tuple[int, int]:
    """Return a sort key: the way in which the text holds the query, then a length, of which the shorter wins."""
    if query not in text:
        return _SCATTERED, letters.end() - letters.start(1)
    last_part = text.rstrip("/").rpartition("/")[2]
    if text.startswith(query) or last_part.startswith(query):
        return _AT_THE_START, len(text)
    if query in last_part:
        return _IN_THE_LAST_PART, len(text)
    return _IN_A_FOLDER, len(text)
