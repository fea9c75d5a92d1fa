"""Writing a message in the user's own editor."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from wakeline.core.errors import UsageError


def edit(text: str) -> str:
    """The terminal must be the editor's for as long as this takes."""
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="wakeline-") as folder:
        file = Path(folder, "message.md")
        file.write_text(text, encoding="utf-8", errors="surrogateescape")
        try:
            subprocess.run([*shlex.split(command), file], check=True)
            return file.read_text(encoding="utf-8-sig", errors="surrogateescape").removesuffix("\n")
        except subprocess.CalledProcessError as error:
            raise UsageError(f"{command} ended with code {error.returncode}, so the draft is as it was.") from None
        except (OSError, ValueError) as error:
            raise UsageError(f"The editor {command!r} could not be used ({error}). Set EDITOR.") from None
