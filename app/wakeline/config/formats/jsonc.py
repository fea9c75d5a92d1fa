"""Reading JSON with comments and trailing commas."""

import re
from collections.abc import Iterable
from typing import Any

import rapidjson

from wakeline.config.formats.json_layout import is_note, repeated_name_at
from wakeline.core.errors import UsageError
from wakeline.core.values import Json

_DEEPEST_NESTING = 200
_PARSE_ERROR = re.compile(r"Parse error at offset (\d+): (.*?)[.!]?")
# A path's byte that is not UTF-8 is saved as an escape from \udc80 to \udcff. The parser refuses those, so it is given
# a noncharacter in place of the \udc. Backslashes and whole pairs are matched only to be passed over.
_ODD_BYTE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|\\udc([89a-f][0-9a-f])", re.IGNORECASE)
_ESCAPE_MARKER = "\ufdd0"
_PLAINER_MESSAGES = {
    "Invalid encoding in string": "A text holds a tab, a line break or another control character",
    "Invalid escape character in string": r"A backslash in a text must be written as \\",
    "Invalid integer value": "A number has too many digits",
    "Unspecific syntax error": "A comment is not closed, or a slash is out of place",
}


class _RepeatedNameError(Exception):
    pass


class _Decoder(rapidjson.Decoder):
    def string(self, text: str) -> str:
        if _ESCAPE_MARKER not in text:
            return text
        return re.sub(f"{_ESCAPE_MARKER}([0-9a-fA-F]{{2}})", lambda match: chr(0xDC00 + int(match[1], 16)), text)

    def start_object(self) -> list[tuple[str, Any]]:
        return []

    def end_object(self, pairs: list[tuple[str, Any]]) -> Json:
        """Refuse a name that is given twice, since either value could be the one that forbids something."""
        members = {self.string(name): value for name, value in pairs}
        if len(members) < len(pairs):
            names = [name for name, _ in pairs if not is_note(name)]
            if len(set(names)) < len(names):
                raise _RepeatedNameError
        return members


def loads(text: str, source: str) -> Any:
    """Parse the text, or raise UsageError with the line and column of its fault. `source` names it in that error."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")  # A // comment must end wherever an editor ends its line.
    text = _ODD_BYTE.sub(lambda match: _ESCAPE_MARKER + match[1] if match[1] else match[0], text)
    try:
        data = _Decoder(parse_mode=rapidjson.PM_COMMENTS | rapidjson.PM_TRAILING_COMMAS)(text)
    except RecursionError:
        raise UsageError(f"{source} is nested too deeply.") from None
    except _RepeatedNameError:
        name, offset = repeated_name_at(text)
        raise UsageError(f"{source} gives {name[:60]} twice, at {_position_after(text[:offset])}. Keep one.") from None
    except ValueError as error:
        raise UsageError(f"{source} is not valid JSON: {_cause(str(error), text)}.") from error
    if _is_too_deep(data):
        raise UsageError(f"{source} is nested too deeply.")
    return data


def _cause(message: str, text: str) -> str:
    if not (match := _PARSE_ERROR.fullmatch(message)):
        return message
    before = text.encode()[: int(match[1])].decode(errors="ignore")  # The offset counts bytes.
    return f"{_PLAINER_MESSAGES.get(match[2], match[2])} at {_position_after(before)}"


def _position_after(text: str) -> str:
    lines = text.split("\n")
    return f"line {len(lines)}, column {len(lines[-1]) + 1}"


def _is_too_deep(data: Any) -> bool:
    """Find nesting that the parser takes, but that would overflow the stack of whatever walks the data next."""
    level = [data]
    for _ in range(_DEEPEST_NESTING):
        level = [child for value in level for child in children_of(value)]
        if not level:
            return False
    return True


def children_of(value: Any) -> Iterable[Any]:
    """Return the values in an object or a list. Any other value has none."""
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()
