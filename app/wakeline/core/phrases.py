"""Finding a phrase in a text, whatever its case, its spacing and the way that its accents are encoded."""

import unicodedata
from bisect import bisect_right
from dataclasses import dataclass

_CHARACTERS_BEFORE = 40
_CHARACTERS_AFTER = 80


@dataclass(frozen=True, slots=True)
class Snippet:
    """This is a phrase as a text has it, with what stands around it, on one line."""

    before: str
    match: str
    after: str

    def __str__(self) -> str:
        return self.before + self.match + self.after


def folded(text: str) -> str:
    """Return the form in which texts are compared."""
    if text.isascii():
        return text.lower()
    # Turkish pairs I with a dotless i, and i with a dotted capital, so all four have to count as one letter.
    return unicodedata.normalize("NFC", text.casefold()).replace("i\u0307", "i").replace("\u0131", "i")


def find_phrase(phrase: str, text: str) -> Snippet | None:
    """Return the first place where the text holds the phrase."""
    wanted = folded(" ".join(phrase.split()))
    line = " ".join(text.split())
    folded_line = folded(line)
    start = folded_line.find(wanted)
    if start < 0:
        return None
    end = start + len(wanted)
    if len(folded_line) != len(line):  # ß has become ss, for example, so the positions are not those of the line.
        start = _position_in(line, start)
        end = max(_position_in(line, end), start + 1)
    before = end_of(line[:start], _CHARACTERS_BEFORE)
    after = line[end : end + _CHARACTERS_AFTER]
    if end + len(after) < len(line):
        after += "…"
    return Snippet(before, line[start:end], after)


def end_of(text: str, most_characters: int) -> str:
    """Return the end of a text, from the start of a word if there is one."""
    if len(text) <= most_characters:
        return text
    end = text[len(text) - most_characters :]
    return "…" + (end.partition(" ")[2] or end)


def _position_in(line: str, folded_position: int) -> int:
    """Return the position in a line that corresponds to one in its folded form."""
    return bisect_right(range(len(line) + 1), folded_position, key=lambda end: len(folded(line[:end]))) - 1
