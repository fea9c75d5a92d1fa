"""Writing a message in the user's own editor."""

import os
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path


def edit(text: str) -> tuple[str, str]:
    """Gives the new text, or the old one and why. The terminal must be the editor's for as long as this takes."""
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="wakeline-") as folder:
        file = Path(folder, "message.md")
        file.write_text(text, encoding="utf-8", errors="surrogateescape")
        usual = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C is for the editor alone
        try:
            subprocess.run([*shlex.split(command), file], check=True)
            return file.read_text(encoding="utf-8-sig", errors="surrogateescape").removesuffix("\n"), ""
        except subprocess.CalledProcessError as error:
            return text, f"{command} ended with code {error.returncode}, so the draft is as it was."
        except (OSError, ValueError) as error:
            return text, f"The editor {command!r} could not be used ({error}). Set EDITOR."
        finally:
            signal.signal(signal.SIGINT, usual)
