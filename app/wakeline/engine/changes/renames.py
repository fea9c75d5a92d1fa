"""Telling which deleted file a new one is, by their contents, as git does."""

from collections import Counter
from collections.abc import Mapping

from wakeline.core.diffs import split_lines
from wakeline.core.versions import blob_of
from wakeline.engine.rewind.changes import text_of
from wakeline.ledger.blobs import Blobs

_LEAST_SIMILARITY = 0.5
_MOST_PAIRS_COMPARED = 10_000  # With more, only files that are exactly alike are paired.


def find_renames(deleted: Mapping[str, str], created: Mapping[str, str], blobs: Blobs) -> dict[str, str]:
    """Return the old path of each file that was renamed, by its new one. Both arguments map paths to versions."""
    if not (deleted and created):
        return {}
    old_by_blob = _paths_by_blob(deleted)
    renames: dict[str, str] = {}
    for blob, new_paths in _paths_by_blob(created).items():
        old_paths = old_by_blob.get(blob, [])
        if old_paths and text_of(created[new_paths[0]], blobs) != "":  # Empty files are all alike.
            renames |= dict(zip(new_paths, old_paths, strict=False))
    paired = {*renames, *renames.values()}
    old_left = {path: version for path, version in deleted.items() if path not in paired}
    new_left = {path: version for path, version in created.items() if path not in paired}
    if 0 < len(old_left) * len(new_left) <= _MOST_PAIRS_COMPARED:
        renames |= _pair_similar(_count_lines(old_left, blobs), _count_lines(new_left, blobs))
    return renames


def _paths_by_blob(versions: Mapping[str, str]) -> dict[str, list[str]]:
    paths: dict[str, list[str]] = {}
    for path in sorted(versions):
        if blob := blob_of(versions[path]):
            paths.setdefault(blob, []).append(path)
    return paths


def _count_lines(versions: Mapping[str, str], blobs: Blobs) -> dict[str, Counter[str]]:
    texts = {path: text_of(version, blobs) or "" for path, version in versions.items()}
    return {path: Counter(filter(str.strip, split_lines(text))) for path, text in texts.items() if text.strip()}


def _pair_similar(old: dict[str, Counter[str]], new: dict[str, Counter[str]]) -> dict[str, str]:
    pairs = [
        ((old_lines & new_lines).total() / max(old_lines.total(), new_lines.total()), new_path, old_path)
        for old_path, old_lines in old.items()
        for new_path, new_lines in new.items()
    ]
    renames: dict[str, str] = {}
    for similarity, new_path, old_path in sorted(pairs, reverse=True):
        if similarity >= _LEAST_SIMILARITY and new_path not in renames and old_path not in renames.values():
            renames[new_path] = old_path
    return renames
