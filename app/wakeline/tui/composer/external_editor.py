"""Writing a message in the user's own editor."""

import os
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

from wakeline.core.errors import UsageError


def edit(text: str) -> str:
    """Return the text as the user has edited it. The terminal must be the editor's for as long as this takes."""
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="wakeline-") as folder:
        file = Path(folder, "message.md")
        file.write_text(text, encoding="utf-8", errors="surrogateescape")
        usual_handler = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C is for the editor alone.
        try:
            subprocess.run([*shlex.split(command), file], check=True)
            return file.read_text(encoding="utf-8-sig", errors="surrogateescape").removesuffix("\n")
        except subprocess.CalledProcessError as error:
            raise UsageError(f"{command} ended with code {error.returncode}, so the draft is as it was.") from error
        except (OSError, ValueError) as error:
            raise UsageError(f"The editor {command!r} could not be used ({error}). Set EDITOR.") from error
        finally:
            signal.signal(signal.SIGINT, usual_handler)
