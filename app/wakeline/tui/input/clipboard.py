"""The system's clipboard, by way of whichever program it has for that. These wait, so call them from a thread."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from typing import NamedTuple

from textual.message import Message

_TIMEOUT_S = 5


@dataclass
class Copy(Message):
    """A widget posts this to have the app copy a text."""

    text: str


class _Program(NamedTuple):
    desktop_variable: str  # If this is set, the program has a desktop to talk to.
    copy: list[str]
    paste_text: list[str]
    paste_image: list[str] | None


_WAYLAND = _Program(
    desktop_variable="WAYLAND_DISPLAY",
    copy=["wl-copy"],
    paste_text=["wl-paste", "-n", "-t", "text"],
    paste_image=["wl-paste", "-t", "image/png"],
)
_XCLIP = _Program(
    desktop_variable="DISPLAY",
    copy=["xclip", "-selection", "clipboard"],
    paste_text=["xclip", "-selection", "clipboard", "-o"],
    paste_image=["xclip", "-selection", "clipboard", "-o", "-t", "image/png"],
)
_XSEL = _Program(desktop_variable="DISPLAY", copy=["xsel", "-ib"], paste_text=["xsel", "-ob"], paste_image=None)
_MAC = _Program(
    desktop_variable="HOME",
    copy=["pbcopy"],
    paste_text=["pbpaste"],
    paste_image=["osascript", "-e", "the clipboard as «class PNGf»"],
)


def copy(text: str) -> None:
    if program := _find_program():
        _run(program.copy, text.encode())


def pasted_text() -> str:
    program = _find_program()
    return _run(program.paste_text).decode(errors="replace") if program else ""


def pasted_png() -> bytes | None:
    program = _find_program()
    if not program or not program.paste_image:
        return None
    data = _run(program.paste_image)
    if program is _MAC:  # It prints «data PNGf89504E…».
        data = bytes.fromhex(data.decode().strip().removeprefix("«data PNGf").removesuffix("»"))
    return data if data.startswith(b"\x89PNG") else None


def _find_program() -> _Program | None:
    programs = [_WAYLAND, _XCLIP, _XSEL]
    if sys.platform == "darwin":
        programs.append(_MAC)
    for program in programs:
        if os.environ.get(program.desktop_variable) and shutil.which(program.copy[0]):
            return program
    return None


def _run(command: list[str], data: bytes | None = None) -> bytes:
    """Return what the command prints, or nothing if it fails."""
    # A program that copies stays in the background to serve the text, and would hold a pipe open.
    output = subprocess.PIPE if data is None else subprocess.DEVNULL
    try:
        finished = subprocess.run(
            command, input=data or b"", stdout=output, stderr=subprocess.DEVNULL, timeout=_TIMEOUT_S, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return b""
    return finished.stdout or b""
