"""Finding the browser that the web app is tested and measured in."""

import shutil


def find_chromium():
    """Return the program's path, or None. The headless shell is preferred because it does half the work."""
    return shutil.which("chromium-headless-shell") or shutil.which("chromium")
