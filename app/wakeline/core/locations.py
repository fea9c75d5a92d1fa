"""Finding the places in files that a text names, such as `shop/basket.py:12`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_PATH_CHARACTER = r"[\w./~@+-]"
_LOCATION = re.compile(
    rf'File "(?P<quoted>[^"<\0]{{1,500}})", line (?P<quoted_line>\d{{1,7}})\b'  # a line of a Python traceback
    rf"|(?<!{_PATH_CHARACTER})(?P<path>{_PATH_CHARACTER}{{1,500}}):(?P<line>\d{{1,7}})\b(?:[-–]\d{{1,7}}\b)?"
)
# Without a folder or an ending, `name:80` is more often a host and a port than a file.
_FILE_NAME = re.compile(r"\.[^\W\d_]\w*$|/[^\W\d_][\w-]*$|^[A-Z]\w*file$")


class Location(NamedTuple):
    path: str
    line: int = 0  # It counts from 1. With 0, no line is meant.

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


class Mention(NamedTuple):
    """A location, with the characters of the text that name it."""

    location: Location
    start: int
    end: int


def find_locations(text: str) -> Iterator[Mention]:
    for match in _LOCATION.finditer(text):
        if match["quoted"]:
            yield Mention(Location(match["quoted"], int(match["quoted_line"])), *match.span())
        elif _FILE_NAME.search(match["path"]) and not match["path"].startswith("//"):  # Two slashes begin a URL's host.
            yield Mention(Location(match["path"], int(match["line"])), *match.span())
