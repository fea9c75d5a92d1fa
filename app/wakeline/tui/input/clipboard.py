"""The system's clipboard, by way of whichever program it has for that. These wait, so call them from a thread."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass

from textual.message import Message

_MAC_IMAGE = ["osascript", "-e", "the clipboard as «class PNGf»"]
# For each: the variable that shows that it has a desktop to talk to, then how to copy, paste text and paste an image.
_PROGRAMS: list[tuple[str, list[str], list[str], list[str]]] = [
    ("WAYLAND_DISPLAY", ["wl-copy"], ["wl-paste", "-n", "-t", "text"], ["wl-paste", "-t", "image/png"]),
    (
        "DISPLAY",
        ["xclip", "-selection", "clipboard"],
        ["xclip", "-selection", "clipboard", "-o"],
        ["xclip", "-selection", "clipboard", "-o", "-t", "image/png"],
    ),
    ("DISPLAY", ["xsel", "-ib"], ["xsel", "-ob"], []),
    *[("HOME", ["pbcopy"], ["pbpaste"], _MAC_IMAGE)] * (sys.platform == "darwin"),
]


@dataclass
class Copy(Message):
    text: str


def _programs() -> tuple[list[str], ...]:
    usable = (each[1:] for each in _PROGRAMS if os.environ.get(each[0]) and shutil.which(each[1][0]))
    return next(usable, ([], [], []))


def _run(command: list[str], data: bytes | None = None) -> bytes:
    # One that copies stays in the background to serve the text, and would hold a pipe open.
    output = subprocess.PIPE if data is None else subprocess.DEVNULL
    with suppress(OSError, subprocess.SubprocessError):
        if command:
            options = {"stdout": output, "stderr": subprocess.DEVNULL}
            return subprocess.run(command, input=data or b"", timeout=5, check=True, **options).stdout or b""  # type: ignore[call-overload]
    return b""


def copy(text: str) -> None:
    _run(_programs()[0], text.encode())


def pasted_text() -> str:
    return _run(_programs()[1]).decode(errors="replace")


def pasted_png() -> bytes | None:
    data = _run(command := _programs()[2])
    if command is _MAC_IMAGE:  # It prints «data PNGf89504E…».
        data = bytes.fromhex(data.decode().strip().removeprefix("«data PNGf").removesuffix("»"))
    return data if data.startswith(b"\x89PNG") else None
