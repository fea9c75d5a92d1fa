"""A folder's contents, read without any of wakeline's code."""

import os
import stat


def contents(root):
    """Each path's mode with its bytes, or a link's target. The top's .git is left out."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if (folder, name) != (str(root), ".git")]
        for path in (root / folder / name for name in folders + files):
            mode = stat.S_IMODE(path.lstat().st_mode)
            held = (
                ("link", str(path.readlink()))
                if path.is_symlink()
                else (mode, path.read_bytes() if path.is_file() else None)
            )
            found[str(path.relative_to(root))] = held
    return found
