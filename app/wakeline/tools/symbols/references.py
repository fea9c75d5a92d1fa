"""The places in one file where a name stands."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from wakeline.tools.files.scan import cut_around
from wakeline.tools.symbols.definitions import Definition, Source

# Such a string names code, as in `__all__`, `patch("shop.cart.total")` or the annotation "list[Cart] | None".
_NAMES_CODE = re.compile(r"[\w$.:\[\]]+(?:(?:, ?| ?\| ?)[\w$.\[\]]+)*")
_LONGEST_NAMING_STRING = 300  # bytes


class _Place(Enum):
    CODE = auto()
    PROSE = auto()  # a comment, or a string that does not name code
    OTHER_WORD = auto()  # a keyword, or part of a longer name such as `$total`


@dataclass(frozen=True, slots=True)
class Reference:
    line: int
    text: str
    within: str = ""  # the qualified name of the innermost definition around it


@dataclass(slots=True)
class Uses:
    """All that one file does with a name."""

    definitions: list[Definition] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)  # one for each line
    prose_lines: list[int] = field(default_factory=list)  # other lines, with the name in a comment or a string


def whole_word(name: str) -> re.Pattern[str]:
    # The name comes before the look-behind, since a pattern that begins with plain text is found many times faster.
    return re.compile(rf"{re.escape(name)}(?<!\w{re.escape(name)})(?!\w)")


def uses_as_word(text: str, name: str) -> Uses:
    """Find a name in a file that we have no grammar for."""
    references: dict[int, Reference] = {}
    for line, position in _occurrences(text, name):
        if line not in references:
            references[line] = Reference(line, _line_at(text, position))
    return Uses(references=list(references.values()))


def uses_in_source(text: str, source: Source, name: str) -> Uses:
    words = re.finditer(whole_word(name).pattern.encode(), source.data)
    definitions = source.definitions(around=[range(*word.span()) for word in words])
    own = [each for each in definitions if each.name.removeprefix("#") == name and each.introduces_name]
    defining_bytes = {each.name_start + len(each.name) - len(name) for each in own}
    references: dict[int, Reference] = {}
    prose_lines = set()
    start = previous = 0
    for line, position in _occurrences(text, name):
        start += len(text[previous:position].encode(errors="replace"))
        previous = position
        if start in defining_bytes or line in references:
            continue
        place = _place(source, range(start, start + len(name.encode())))
        if place is _Place.CODE:
            references[line] = Reference(line, _line_at(text, position), _innermost(definitions, start))
        elif place is _Place.PROSE:
            prose_lines.add(line)
    return Uses(own, list(references.values()), sorted(prose_lines - references.keys()))


def _occurrences(text: str, name: str) -> Iterator[tuple[int, int]]:
    """Yield the line's number and the position in the text, wherever the name is a whole word."""
    line = 1
    position = 0
    for match in whole_word(name).finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        yield line, position


def _line_at(text: str, position: int) -> str:
    start = text.rfind("\n", 0, position) + 1
    end = text.find("\n", position)
    before = text[start:position].lstrip()
    after = text[position:] if end < 0 else text[position:end]
    return cut_around(before + after.rstrip(), column=len(before))


def _place(source: Source, span: range) -> _Place:
    node = source.tree.root_node.descendant_for_byte_range(span.start, span.stop)
    if not node or not node.is_named:
        return _Place.OTHER_WORD
    if "comment" in node.type or node.type in ("jsx_text", "regex_pattern", "hash_bang_line"):
        return _Place.PROSE
    if "string" in node.type:
        is_short = node.end_byte - node.start_byte <= _LONGEST_NAMING_STRING
        if is_short and _NAMES_CODE.fullmatch(source.text_of(node)):
            return _Place.CODE
        is_in_braces = source.data[span.start - 1 : span.start] == b"{" and source.data[span.stop] in b"}:"
        return _Place.CODE if source.language == "rust" and is_in_braces else _Place.PROSE
    is_longer = (
        source.text_of(node).removeprefix("#").removeprefix("r#") != source.data[span.start : span.stop].decode()
    )
    return _Place.OTHER_WORD if "identifier" in node.type and is_longer else _Place.CODE


def _innermost(definitions: list[Definition], byte: int) -> str:
    around = (each for each in reversed(definitions) if byte in each.span and each.kind != "attribute")
    return next((each.qualified_name for each in around), "")
