"""Working out what a terminal is left showing by a program that moves its cursor, as a REPL or a progress list does."""

import os
import re

from wakeline.tools.execution.terminal_text import without_escapes

_CODE = re.compile(r"(\x1b\[[0-9;]{0,12}[A-HJKPXdf@]|\r*\n|[\r\b])")
# This matches what is left of other codes, and the control characters that print nothing.
_INVISIBLE = re.compile(r"\x1b[ -/]*[0-~]?|[\x00-\x07\x0b\x0c\x0e-\x1f\x7f]")
_MOVES_CURSOR = re.compile(r"\x1b\[[0-9;]*[A-HJPXdf@]|\x1b\[[12]K|\r[^\r\n]|\x08")


def text_left_by(output: str, size: os.terminal_size) -> str:
    """Return the lines that would be on the terminal, and above it. A line that wrapped is one line."""
    if not _MOVES_CURSOR.search(output):
        return _visible(output).replace("\r", "")
    screen = _Screen(size)
    for index, piece in enumerate(_CODE.split(output)):
        if index % 2:
            screen.obey(piece)
        elif piece:
            screen.write(_visible(piece))
    return screen.text


def _visible(text: str) -> str:
    return _INVISIBLE.sub("", without_escapes(text) if "\x1b" in text else text)


class _Screen:
    """Every character counts as one cell, which is near enough for text that is only to be read."""

    def __init__(self, size: os.terminal_size) -> None:
        self._width, self._height = size
        self._rows = [""]
        self._wrapped: set[int] = set()  # These rows go on in the next.
        self._row = 0
        self._column = 0
        self._top: int | None = None  # This is the screen's first row, once a program has needed to know.

    @property
    def text(self) -> str:
        lines = (
            row if index in self._wrapped and len(row) >= self._width else f"{row.rstrip(' ')}\n"
            for index, row in enumerate(self._rows)
        )
        return "".join(lines).removesuffix("\n")

    def write(self, text: str) -> None:
        written = 0
        while written < len(text):
            if self._column >= self._width:
                self._wrapped.add(self._row)
                self._move(self._row + 1, 0)
            piece = text[written : written + self._width - self._column]
            self._replace(len(piece), piece)
            self._column += len(piece)
            written += len(piece)

    def obey(self, code: str) -> None:
        if code.endswith("\n"):
            self._move(self._row + 1, 0)
        elif code == "\r":
            self._column = 0
        elif code == "\b":
            self._move(self._row, self._column - 1)
        else:
            first, second, *_ = (int(number or 0) for number in f"{code[2:-1]};".split(";"))
            if code[-1] in "JKPX@":
                self._edit(code[-1], min(first, self._width))
            else:
                self._go(code[-1], max(first, 1), max(second, 1))

    def _go(self, letter: str, number: int, second: int) -> None:
        rows = min(number, self._height)
        match letter:
            case "A" | "F":
                self._move(self._row - rows, self._column if letter == "A" else 0)
            case "B" | "E":
                self._move(self._row + rows, self._column if letter == "B" else 0)
            case "C":
                self._move(self._row, self._column + number)
            case "D":
                self._move(self._row, self._column - number)
            case "G":
                self._move(self._row, number - 1)
            case "d":
                self._move(self._first_row() + rows - 1, self._column)
            case "H" | "f":
                self._move(self._first_row() + rows - 1, second - 1)

    def _edit(self, letter: str, number: int) -> None:
        cells = max(number, 1)
        match letter, number:
            case "K", 0:
                self._replace(self._width, "")
            case "K", 1:
                self._rows[self._row] = " " * self._column + self._rows[self._row][self._column :]
            case "K", 2:
                self._rows[self._row] = ""
            case "J", 0:
                self._replace(self._width, "")
                del self._rows[self._row + 1 :]
            case "J", 2:  # What is cleared has been shown, so it stays, and a fresh screen begins below it.
                self._top = None
                self._move(self._first_row(), 0)
            case "P", _:
                self._replace(cells, "")
            case "X", _:
                self._replace(cells, " " * cells)
            case "@", _:
                self._replace(0, " " * cells)

    def _replace(self, cells: int, text: str) -> None:
        """Put the text in place of that many cells at the cursor."""
        row = self._rows[self._row]
        start = row[: self._column].ljust(self._column)
        self._rows[self._row] = (start + text + row[self._column + cells :])[: self._width]

    def _move(self, row: int, column: int) -> None:
        self._row = max(row, len(self._rows) - self._height, 0)
        self._column = min(max(column, 0), self._width - 1)
        self._rows += [""] * (self._row + 1 - len(self._rows))

    def _first_row(self) -> int:
        if self._top is None:
            self._top = len(self._rows) if self._rows[-1] else len(self._rows) - 1
        return max(self._top, len(self._rows) - self._height)
