"""Renaming what a sandboxed command has made at a guarded place, so that nothing outside the sandbox runs it.

Only what exists can be mounted read-only, so a command cannot be kept from making such a file.
"""

import os
from contextlib import suppress
from pathlib import Path

from wakeline.config.disk.placeholders import is_placeholder

_SUFFIXES = (".from-sandbox", *(f".from-sandbox-{number}" for number in range(2, 100)))


def quarantine(place: Path) -> Path | None:
    """Rename what has appeared at `place`, or the link that leads there. Return the new path, if there is one."""
    links = [folder for folder in place.parents if folder.is_symlink()]
    created = links[-1] if links else place
    if not os.path.lexists(created) or is_placeholder(created):
        return None
    for suffix in _SUFFIXES:
        new_path = created.with_name(created.name + suffix)
        if not os.path.lexists(new_path):
            with suppress(OSError):
                return created.rename(new_path)
            break
    return None
