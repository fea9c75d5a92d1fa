"""A checkpoint: the version of every path in the workspace."""

import json
import zlib
from collections.abc import Callable, Iterator, Mapping

from wakeline.core.values import Delta
from wakeline.core.versions import is_kept
from wakeline.ledger.blobs import Blobs

Tree = Mapping[str, str]

# The paths are spread over this many blobs, so that a checkpoint shares nearly all with the one before.
_PART_COUNT = 128
_HEADER = b"wakeline tree\n"


class TreeWriter:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._tree: Tree = {}
        self._parts: list[dict[str, str]] = [{} for _ in range(_PART_COUNT)]
        self._digests = ["" for _ in range(_PART_COUNT)]  # An empty part has no blob.
        self._unwritten: set[int] = set()
        self._top_digest = ""

    def write(self, tree: Tree) -> str:
        """Store the parts that differ from the last tree's. Return the digest of the blob that names all parts."""
        for path in _differing(self._tree, tree):
            number = zlib.crc32(path.encode(errors="surrogateescape")) % _PART_COUNT
            self._unwritten.add(number)
            if path in tree:
                self._parts[number][path] = tree[path]
            else:
                del self._parts[number][path]
        self._tree = tree
        if self._unwritten or not self._top_digest:
            for number in self._unwritten:
                self._digests[number] = self._put(self._parts[number]) if self._parts[number] else ""
            self._top_digest = self._put(self._digests)
            self._unwritten.clear()
        return self._top_digest

    def _put(self, value: object) -> str:
        compressed = zlib.compress(json.dumps(value, sort_keys=True).encode(), zlib.Z_BEST_SPEED)
        return self._blobs.put(_HEADER + compressed, sync=False)


def listing_in(digest: str, blobs: Blobs) -> bytes | None:
    """Return the JSON of a checkpoint or of one of its parts. Return None if the blob is lost or is neither."""
    data = blobs.get(digest)
    return zlib.decompress(data.removeprefix(_HEADER)) if data and data.startswith(_HEADER) else None


def read_tree(digest: str, blobs: Blobs) -> dict[str, str] | None:
    """Return a checkpoint's versions by path, or None if any part of it is lost."""
    top = listing_in(digest, blobs)
    if not top:
        return None
    tree: dict[str, str] = {}
    for part_digest in filter(None, json.loads(top)):
        part = listing_in(part_digest, blobs)
        if part is None:
            return None
        tree |= json.loads(part)
    return tree


def _differing(before: Tree, after: Tree) -> set[str]:
    return set() if before is after else {path for path, _ in before.items() ^ after.items()}


def differences(before: Tree, after: Tree, look: Callable[[str], str]) -> Iterator[Delta]:
    """Yield the changes from `before` to `after`, which is the present. `look` reads a path that `after` left out.

    What is ignored can differ between the two, and that by itself makes or deletes nothing.
    """
    for path in sorted(_differing(before, after)):
        old, new = before.get(path, ""), after.get(path, "")
        if not old and lies_unseen(path, before):
            continue
        is_now_left_out = not is_kept(new) if new else lies_unseen(path, after)
        if old and is_kept(old) and is_now_left_out:
            new = look(path)
        if old != new:
            yield Delta(path, old, new)


def lies_unseen(path: str, tree: Tree) -> bool:
    """Tell whether a path is inside a folder whose contents the tree leaves out."""
    while path := path.rpartition("/")[0]:
        if not is_kept(tree.get(path, "")):
            return True
    return False
