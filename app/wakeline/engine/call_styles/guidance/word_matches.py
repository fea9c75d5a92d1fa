"""How well texts match a request, by the words and names that they share with it."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePath

_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[^\W\d_][^\W\d_A-Z]+|\d{2,}")
_COMPOUND_NAME = re.compile(r"\b(?:\w+_\w+|[a-z]+[A-Z]\w*)")
_FILE_PATH = re.compile(r"(?<![\w./~-])[\w-][\w./-]*\w\.[a-z]{1,5}\b(?![(.]\w|\()")
_COMMON = "the and for not are but that this with from what which does how its you in of to is it be as or on if so an"
_STEM_CHARACTERS = 6


def match_scores(request: str, candidates: Sequence[tuple[str, str]]) -> list[float]:
    """Score each candidate, which is a title and a text. A word counts for more the rarer it is, and in both twice."""
    wanted = _terms(request)
    matches = [[*(wanted & _terms(title)), *(wanted & _terms(text))] for title, text in candidates]
    holders = Counter(term for terms in matches for term in set(terms))
    return [sum(math.log(1 + len(candidates) / holders[term]) for term in terms) for terms in matches]


def _terms(text: str) -> set[str]:
    words = {word.lower() for word in set(_WORD.findall(text))}.difference(_COMMON.split())
    return {word.removesuffix("s")[:_STEM_CHARACTERS] for word in words}.union(_COMPOUND_NAME.findall(text))


def holds_name(text: str, name: str) -> bool:
    return name in text and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))


def names_file(request: str, path: str) -> bool:
    """Tell whether a request holds a file's name, with or without its folder. One in capitals needs no suffix."""
    file = PurePath(path)
    name = re.escape(file.stem if file.stem.isupper() else file.name)
    return bool(re.search(rf"(?<![\w.-]){name}(?![\w-])", request, re.IGNORECASE))


def unknown_paths(request: str, known: Iterable[str]) -> list[str]:
    """List the words of a request that look like files, but have the name of none of the known ones."""
    names = {PurePath(path).name for path in known}
    return [path for path in dict.fromkeys(_FILE_PATH.findall(request)) if PurePath(path).name not in names]
