"""Where each part of a JSON text lies. The text has already been found valid, comments and trailing commas allowed."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

COMMENT = r"//[^\r\n]*|/\*(?s:.*?)\*/"
_TOKEN = re.compile(rf'(?P<comment>{COMMENT})|"(?:[^"\\]++|\\.)*+"|[\w.+-]+|[\[\]{{}},:]')
_BLANK = re.compile(rf"(?>\s+|{COMMENT})*+")
_NOTE_NAMES = ("comment", "comments", "$comment", "note", "notes", "description")


@dataclass(slots=True)
class Part:
    """A value, with its name if it is a member of an object. The numbers are offsets in the text."""

    start: int  # of the name, if there is one
    value_start: int
    end: int
    name: str | None = None
    comma: int | None = None  # the one that follows it
    parts: list["Part"] = field(default_factory=list)


def _tokens(text: str) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(text) if not token["comment"])


def is_blank(text: str) -> bool:
    """Tell whether any text, valid or not, holds nothing but white space and comments."""
    return bool(_BLANK.fullmatch(text))


def is_note(name: str) -> bool:
    """Tell whether a member of this name is a comment, or a field that was switched off on purpose."""
    return name.startswith(("_", "#", "//")) or name.lower() in _NOTE_NAMES


def comments_in(text: str) -> list[str]:
    return [token[0] for token in _TOKEN.finditer(text) if token["comment"]]


def layout_of(text: str) -> Part:
    """Return the part that is the text's outermost value, with all that lie within it."""
    document = Part(0, 0, len(text))
    open_parts = [document]
    name: Part | None = None
    for token in _tokens(text):
        siblings = open_parts[-1].parts
        if token[0] == ":":
            name = siblings.pop()
        elif token[0] == ",":
            siblings[-1].comma = token.start()
        elif token[0] in ("]", "}"):
            open_parts.pop().end = token.end()
        else:
            part = Part(token.start(), token.start(), token.end())
            if name:
                part.start = name.start
                part.name = json.loads(text[name.start : name.end])
                name = None
            siblings.append(part)
            if token[0] in ("[", "{"):
                open_parts.append(part)
    return document.parts[0]


def repeated_name_at(text: str) -> tuple[str, int]:
    """Return the first name that comes twice in one object, in quotes, and its offset. The rest may be invalid."""
    seen: list[set[str]] = []  # the names so far, for each object that is open
    name, offset = "", 0
    for token in _tokens(text):
        if token[0] == "{":
            seen.append(set())
        elif token[0] == "}":
            seen.pop()
        elif token[0] != ":":
            name, offset = token[0], token.start()
        elif json.loads(name) in seen[-1] and not is_note(json.loads(name)):
            break
        else:
            seen[-1].add(json.loads(name))
    return name, offset
