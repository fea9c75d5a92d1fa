"""Handing a text or a file to the user's own editor. The app is suspended for as long as that takes."""

import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from textual.app import App

from wakeline.core.errors import UsageError

_LIKE_VS_CODE = ("code", "code-insiders", "codium", "cursor", "windsurf")
_WITH_A_COLON = ("hx", "helix", "subl", "zed")
_LIKE_INTELLIJ = ("idea", "pycharm", "webstorm", "goland", "clion", "kate", "mate")


def edit(app: App[Any], text: str, *, file_name: str = "message.md") -> str:
    """Return the text as the user has edited it. The file's name tells the editor what kind of text it is."""
    with tempfile.TemporaryDirectory(prefix="wakeline-") as folder:
        file = Path(folder, file_name)
        file.write_text(text, encoding="utf-8", errors="surrogateescape")
        _hand_over(app, lambda _: [str(file)], if_it_fails=", so the text is as it was")
        try:
            return file.read_text(encoding="utf-8-sig", errors="surrogateescape").removesuffix("\n")
        except OSError as error:
            raise UsageError(f"What the editor saved cannot be read: {error.strerror}.") from error


def edit_file(app: App[Any], path: Path, line: int) -> None:
    """Open a file at a line. The path is absolute, so that it cannot be taken for an option."""
    _hand_over(app, lambda program: _place_for(program, path, line))


def _place_for(program: str, path: Path, line: int) -> list[str]:
    if program in _LIKE_VS_CODE:
        return ["--goto", f"{path}:{line}"]
    if program in _WITH_A_COLON:
        return [f"{path}:{line}"]
    if program in _LIKE_INTELLIJ:
        return ["--line", str(line), str(path)]
    return [f"+{line}", str(path)]


def _hand_over(app: App[Any], arguments_for: Callable[[str], list[str]], *, if_it_fails: str = "") -> None:
    failure = None
    with app.suspend():  # An exception that passed through this would leave the app suspended.
        try:
            _run_editor(arguments_for, if_it_fails)
        except UsageError as error:
            failure = error
    if failure:
        raise failure


def _run_editor(arguments_for: Callable[[str], list[str]], if_it_fails: str) -> None:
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
