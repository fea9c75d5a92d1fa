"""Ranking a project's files by how likely a request is to be about them."""

import math
import re
from collections import Counter
from pathlib import PurePath

from wakeline.engine.call_styles.guidance.request_intent import Intent, names_file

_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[^\W\d_][^\W\d_A-Z]+|\d{2,}")
_COMMON = "the and for not are but that this with from what which does how its you in of to is it be as or on if so an"
_IMPORT_LINE = re.compile(r"(?m)^.*\b(?:import|require)\b.*$")
_STEM_CHARACTERS = 6


def rank_files(intent: Intent, texts: dict[str, str], *, most_named: int) -> list[str]:
    """List the files that a request names, then the modules that those import.

    If it names none, it lists those that share its rarer words. `texts` holds each file's text by its path.
    """
    if intent.old_name:
        holders = [path for path, text in texts.items() if re.search(rf"\b{intent.old_name}\b", text)]
        if holders:
            return sorted(holders, key=lambda path: not names_file(intent, path))
    named = [path for path in texts if names_file(intent, path)][:most_named]
    if named:
        ranked = named + _imported_by(named, texts)
    else:
        similar = _similar_files(intent.text, texts)
        best = similar[:1]
        ranked = best + _imported_by(best, texts) + similar
    return list(dict.fromkeys(ranked))


def _imported_by(importers: list[str], texts: dict[str, str]) -> list[str]:
    source = "\n".join(texts[path] for path in importers)
    imports = "\n".join(_IMPORT_LINE.findall(source))
    return [path for path in texts if re.search(rf"\b{re.escape(PurePath(path).stem)}\b", imports)]


def _similar_files(request: str, texts: dict[str, str]) -> list[str]:
    """List, best first, the files that score over a third of the best. A word counts for more the rarer it is."""
    wanted = _stems(request)
    in_text = {path: wanted & _stems(text) for path, text in texts.items()}
    in_path = {path: wanted & _stems(path) for path in texts}
    files_with = Counter(stem for path in texts for stem in in_text[path] | in_path[path])
    scores = {}
    for path in texts:
        matches = [*in_text[path], *in_path[path]]  # A word that is in both counts twice.
        scores[path] = sum(math.log(1 + len(texts) / files_with[stem]) for stem in matches)
    threshold = max(scores.values(), default=0) / 3
    return sorted((path for path in texts if scores[path] > threshold), key=lambda path: -scores[path])


def _stems(text: str) -> set[str]:
    words = {word.lower() for word in _WORD.findall(text)}.difference(_COMMON.split())
    return {word.removesuffix("s")[:_STEM_CHARACTERS] for word in words}
