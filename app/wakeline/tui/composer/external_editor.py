"""Handing a text or a file to the user's own editor. The terminal must be the editor's for as long as that takes."""

import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from wakeline.core.errors import UsageError

_LIKE_VS_CODE = ("code", "code-insiders", "codium", "cursor", "windsurf")
_WITH_A_COLON = ("hx", "helix", "subl", "zed")
_LIKE_INTELLIJ = ("idea", "pycharm", "webstorm", "goland", "clion", "kate", "mate")


def edit(text: str) -> str:
    """Return the text as the user has edited it."""
    with tempfile.TemporaryDirectory(prefix="wakeline-") as folder:
        file = Path(folder, "message.md")
        file.write_text(text, encoding="utf-8", errors="surrogateescape")
        _run_editor(lambda _: [str(file)], if_it_fails=", so the draft is as it was")
        try:
            return file.read_text(encoding="utf-8-sig", errors="surrogateescape").removesuffix("\n")
        except OSError as error:
            raise UsageError(f"What the editor saved cannot be read: {error.strerror}.") from error


def edit_file(path: Path, line: int) -> None:
    """Open a file at a line. The path is absolute, so that it cannot be taken for an option."""
    _run_editor(lambda program: _place_for(program, path, line))


def _place_for(program: str, path: Path, line: int) -> list[str]:
    if program in _LIKE_VS_CODE:
        return ["--goto", f"{path}:{line}"]
    if program in _WITH_A_COLON:
        return [f"{path}:{line}"]
    if program in _LIKE_INTELLIJ:
        return ["--line", str(line), str(path)]
    return [f"+{line}", str(path)]


def _run_editor(arguments_for: Callable[[str], list[str]], *, if_it_fails: str = "") -> None:
    command = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or "vi"
    usual_handler = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C is for the editor alone.
    try:
        words = shlex.split(command)
        subprocess.run([*words, *arguments_for(Path(words[0]).name)], check=True)
    except subprocess.CalledProcessError as error:
        raise UsageError(f"{command} ended with code {error.returncode}{if_it_fails}.") from error
    except (OSError, ValueError) as error:
        raise UsageError(f"The editor {command!r} could not be used ({error}). Set EDITOR.") from error
    finally:
        signal.signal(signal.SIGINT, usual_handler)
