"""Ranking a project's files by how likely a request is to be about them."""

import re
from pathlib import PurePath

from wakeline.engine.call_styles.guidance.word_matches import holds_name, match_scores, names_file, unknown_paths

_IMPORT_LINE = re.compile(r"(?m)^.*\b(?:import|require|include|source)\b.*$")


def rank_files(request: str, texts: dict[str, str], *, most: int) -> list[str]:
    """List the files that a request names, then the modules that those import.

    If it names none, it lists those that share its rarer words. `texts` holds each file's text by its path.
    """
    named = [path for path in texts if names_file(request, path)]
    named.sort(key=lambda path: path not in request)  # Of several with one name, the one whose folder is given.
    if named:
        ranked = named + _imported_by(named[:most], texts)
    else:
        similar = _similar_files(request, texts)
        best = similar[:1]
        ranked = best + _imported_by(best, texts) + similar
    # The request may be in another language than the code.
    if not ranked and len(texts) <= 2 * most and not unknown_paths(request, texts):
        ranked = list(texts)
    return list(dict.fromkeys(ranked))[:most]


def _imported_by(importers: list[str], texts: dict[str, str]) -> list[str]:
    source = "\n".join(texts[path] for path in importers)
    imports = "\n".join(_IMPORT_LINE.findall(source))
    return [path for path in texts if holds_name(imports, PurePath(path).stem)]


def _similar_files(request: str, texts: dict[str, str]) -> list[str]:
    """List, best first, the files that score over a third of the best."""
    scores = dict(zip(texts, match_scores(request, list(texts.items())), strict=True))
    threshold = max(scores.values(), default=0) / 3
    return sorted((path for path in texts if scores[path] > threshold), key=lambda path: -scores[path])
