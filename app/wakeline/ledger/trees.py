"""A checkpoint: the version of every path in the workspace."""

import json
import zlib
from collections.abc import Callable, Iterator, Mapping

from wakeline.core.values import Delta
from wakeline.core.versions import is_kept
from wakeline.ledger.blobs import Blobs

Tree = Mapping[str, str]

# The paths are spread over this many blobs, so that a checkpoint shares nearly all with the one before.
_PARTS = 128
_HEAD = b"wakeline tree\n"


class TreeWriter:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._tree: Tree = {}
        self._parts: list[dict[str, str]] = [{} for _ in range(_PARTS)]
        self._digests = [""] * _PARTS
        self._unwritten: set[int] = set()
        self._whole = ""

    def write(self, tree: Tree) -> str:
        """Gives the blob that names the parts."""
        for path in _differing(self._tree, tree):
            self._unwritten.add(number := zlib.crc32(path.encode(errors="surrogateescape")) % _PARTS)
            if path in tree:
                self._parts[number][path] = tree[path]
            else:
                del self._parts[number][path]
        self._tree = tree
        if self._unwritten or not self._whole:
            for number in self._unwritten:
                self._digests[number] = self._put(self._parts[number]) if self._parts[number] else ""
            self._whole = self._put(self._digests)
            self._unwritten.clear()
        return self._whole

    def _put(self, value: object) -> str:
        return self._blobs.put(_HEAD + zlib.compress(json.dumps(value, sort_keys=True).encode(), 1), sync=False)


def listing_in(digest: str, blobs: Blobs) -> bytes | None:
    """The JSON of a checkpoint, or of one of its parts."""
    data = blobs.get(digest)
    return zlib.decompress(data.removeprefix(_HEAD)) if data and data.startswith(_HEAD) else None


def read_tree(digest: str, blobs: Blobs) -> dict[str, str] | None:
    """None if any of it is lost."""
    whole = listing_in(digest, blobs)
    parts = [listing_in(part, blobs) for part in json.loads(whole or b"[]") if part]
    if not whole or None in parts:
        return None
    return {path: version for part in filter(None, parts) for path, version in json.loads(part).items()}


def _differing(before: Tree, after: Tree) -> set[str]:
    return set() if before is after else {path for path, _ in before.items() ^ after.items()}


def differences(before: Tree, after: Tree, look: Callable[[str], str]) -> Iterator[Delta]:
    """`after` is of now, and `look` reads a path that it left out.

    What is ignored can differ between the two, and that by itself makes or deletes nothing.
    """
    for path in sorted(_differing(before, after)):
        old, new = before.get(path, ""), after.get(path, "")
        if not old and lies_unseen(path, before):
            continue
        if old and is_kept(old) and (not is_kept(new) or (not new and lies_unseen(path, after))):
            new = look(path)
        if old != new:
            yield Delta(path, old, new)


def lies_unseen(path: str, tree: Tree) -> bool:
    """Tell whether it is inside a folder whose contents the tree leaves out."""
    while path := path.rpartition("/")[0]:
        if not is_kept(tree.get(path, "")):
            return True
    return False
