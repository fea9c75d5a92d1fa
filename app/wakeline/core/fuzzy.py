"""Ranking names by how well a few typed letters match them."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def best_matches(query: str, candidates: Iterable[T], name: Callable[[T], str] = str) -> list[T]:
    """Those that hold the query's letters in order. A name's start beats its middle, which beats scattered letters."""
    query = query.strip().lower()[:200]
    if not query:
        return list(candidates)
    # Each letter takes its first occurrence and never gives it back, so a failure costs one pass.
    letters = [re.escape(letter) for letter in query if letter != " "]
    scattered = re.compile("".join(f"[^{letter}]*+({letter})" for letter in letters))
    ranked: list[tuple[tuple[int, int], T]] = []
    for candidate in candidates:
        text = name(candidate).lower()
        if match := scattered.match(text):
            last = text.rstrip("/").rpartition("/")[2]
            if query in text:
                rank = 0 if text.startswith(query) or last.startswith(query) else 1 if query in last else 2
                ranked.append(((rank, len(text)), candidate))
            else:
                ranked.append(((3, match.end() - match.start(1)), candidate))
    return [candidate for _, candidate in sorted(ranked, key=lambda pair: pair[0])]
