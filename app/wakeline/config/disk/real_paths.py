"""Comparing places on a disk that may ignore case, and following links to them."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

_MOST_ENTRIES = 2000  # of one place, in which links are looked for


def resolve_links(path: str | Path) -> Path:
    """Resolve links. The path may come from a repository's files, where a NUL would make the system refuse it."""
    return Path(os.path.realpath(str(path).replace("\0", "")))


def fold_case(path: str | Path) -> str:
    """Return the spelling that a disk which ignores case and accents' encoding would compare."""
    return unicodedata.normalize("NFD", str(path)).casefold()


def lies_in(path: Path, place: Path) -> bool:
    """Tell whether a path is the place or lies beneath it. Another spelling counts, unless it is another file."""
    text = f"{path}/"
    top = str(place).rstrip("/") + "/"
    if text.startswith(top):
        return True
    if not fold_case(text).startswith(fold_case(top)):
        return False
    try:
        return place.samefile(Path(*path.parts[: len(place.parts)]))
    except OSError:
        return True


def wherever_links_lead(places: Iterable[Path], *, depth: int = 1) -> Iterator[Path]:
    """Yield where each place really is, and where the links in it lead, down to that depth."""
    for place in places:
        yield resolve_links(place)
        yield from map(resolve_links, islice(_links_in(str(resolve_links(place)), depth), _MOST_ENTRIES))


def _links_in(folder: str, depth: int) -> Iterator[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in islice(entries, _MOST_ENTRIES):
            if entry.is_symlink():
                yield entry.path
            if depth > 1 and entry.is_dir():
                yield from _links_in(entry.path, depth - 1)
