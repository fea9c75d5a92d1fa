"""Taking a patch out of whatever a model has wrapped it in, and reading it in the format that it has."""

import re
import shlex
from textwrap import dedent

from wakeline.core.errors import ToolError
from wakeline.tools.patches.envelope import BEGIN, is_envelope, read_envelope
from wakeline.tools.patches.sections import Section
from wakeline.tools.patches.unified import read_unified

_PROGRAM = re.compile(r"\s*apply_?patch[ \t]*(?=<<|['\"])")
_HERE_DOCUMENT = re.compile(r"""\s*<<-?[ \t]*(['"]?)(?P<word>\w+)\1(?P<beside>[^\n]*)\n(?P<rest>.*)""", re.DOTALL)
_DOUBLE_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"\s*', re.DOTALL)
_FENCED = re.compile(r"\s*(?P<fence>`{3,})\w*[ \t]*\n(?P<body>.*\n)(?P=fence)\s*", re.DOTALL)
_HEADER_WITH_CRLF = re.compile(r"^(?:@@|\*\*\* |diff --git ).*\r$", re.MULTILINE)
_INDENTED_START = re.compile(r"\s*^[ \t]+(?:\*\*\* Begin Patch|diff --git |--- )", re.MULTILINE)
_ALONE = "Send a patch alone, and other commands after it."


def read_patch(text: str) -> list[Section]:
    """Return what the patch says of each file, in order. Raise ToolError if it cannot be read."""
    text = text.removeprefix("\ufeff")
    # If only the hunks' lines end in CRLF, as in git's diff of a Windows file, those endings are the file's own.
    if _HEADER_WITH_CRLF.search(text):
        text = text.replace("\r\n", "\n")
    lines = _unwrapped(text).split("\n")
    sections = read_envelope(lines) if is_envelope(lines) else read_unified(lines)
    if not sections:
        raise ToolError(
            f"The patch names no file. Write `{BEGIN}`, `*** Update File: path`, `@@`, the lines (each starting with "
            "a space, - or +) and `*** End Patch`. A unified diff will do too."
        )
    return sections


def _unwrapped(text: str) -> str:
    if fenced := _FENCED.fullmatch(text):
        text = fenced["body"]
    if program := _PROGRAM.match(text):
        text = text[program.end() :]
        if text.startswith(("'", '"')):
            text = _shell_word(text)
    if here := _HERE_DOCUMENT.fullmatch(text):
        body, _, last_line = here["rest"].rstrip().rpartition("\n")
        if here["beside"].strip() or last_line.strip() != here["word"]:
            raise ToolError(f"The first line and the last must end with {here['word']}. {_ALONE}")
        text = body
    if _INDENTED_START.match(text):  # It was written inside indented code.
        text = dedent(text)
    return text


def _shell_word(text: str) -> str:
    """Return a quoted word as the shell would pass it on, though with nothing expanded."""
    if quoted := _DOUBLE_QUOTED.fullmatch(text):  # shlex would leave the backslash before a $ or a `.
        return re.sub(r'\\([$`"\\])', r"\1", quoted[1])
    try:
        [word] = shlex.split(text)
    except ValueError:
        raise ToolError(f"The patch is not one quoted word. {_ALONE}") from None
    return word
