"""Converting records to and from the JSON of a ledger line."""

import re
import zlib
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from datetime import datetime, tzinfo
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, Literal, NewType, TypeVar, Union, get_args, get_origin

from wakeline.core.events import AnyEvent, Event, Record
from wakeline.core.text import to_json
from wakeline.core.values import Json

FORMAT = 2
T = TypeVar("T")

# A ledger names each event by its class, in snake case.
EVENT_TYPES: dict[str, type[Event]] = {
    re.sub(r"(?<!^)(?=[A-Z])", "_", kind.__name__).lower(): kind for kind in get_args(AnyEvent)
}
_NAMES = {kind: name for name, kind in EVENT_TYPES.items()}


class NewerFormatError(Exception):
    """A later wakeline wrote this record. It is not damage, and skipping it could change what the session means."""


def type_name(event: Event) -> str:
    return _NAMES[type(event)]


def encode(record: Record) -> Json:
    head = {"seq": record.seq, "time": record.time, "type": type_name(record.event), "v": FORMAT}
    if record.thread:
        head["thread"] = record.thread
    return {**head, **plain(record.event)}


def line_of(record: Record) -> str:
    """Return the record's line in a ledger, without the newline. Its last field is a checksum of the bytes before."""
    unclosed = to_json(encode(record)).removesuffix("}")
    return f'{unclosed},"crc":"{zlib.crc32(unclosed.encode()):08x}"}}'


def decode(data: Json) -> Record:
    """Return the record that the data holds. Raises KeyError, TypeError or ValueError if it holds none."""
    if data["v"] > FORMAT:
        raise NewerFormatError
    _checked(tzinfo, datetime.fromisoformat(data["time"]).tzinfo)  # The time must have a zone.
    event = build(EVENT_TYPES[data["type"]], data)
    return Record(_checked(int, data["seq"]), data["time"], event, _checked(str, data.get("thread", "")))


def plain(value: Any) -> Any:
    """Convert a dataclass, and all that it holds, to JSON data."""
    if isinstance(value, tuple):
        return [plain(item) for item in value]
    names = field_names(value.__class__)
    if names is None:
        return value
    return {name: plain(getattr(value, name)) for name in names}


@cache
def field_names(kind: type) -> tuple[str, ...] | None:
    """Return the names of a dataclass's fields, or None for any other type."""
    return tuple(field.name for field in fields(kind)) if is_dataclass(kind) else None


def build(kind: type[T], data: Json) -> T:
    """Make a dataclass from JSON data, which reverses `plain`. Unknown fields are ignored."""
    return kind(**{name: read(data[name]) for name, read in _readers(kind) if name in data})  # type: ignore[arg-type]


@cache
def _readers(kind: Any) -> list[tuple[str, Callable[[Any], Any]]]:
    return [(field.name, _reader(field.type)) for field in fields(kind)]


def _reader(hint: Any) -> Callable[[Any], Any]:
    """Return a function that checks a JSON value against a field's type, and converts it to that type."""
    if isinstance(hint, type) and is_dataclass(hint):
        return lambda value: build(hint, value)
    if get_origin(hint) is tuple:
        read = _reader(get_args(hint)[0])
        return lambda values: tuple(map(read, _checked((list, tuple), values)))
    if get_origin(hint) in (UnionType, Union):
        # Known words together with a NewType for all others, as in a note's kind, take any value of its base type.
        if open_ended := next((option for option in get_args(hint) if isinstance(option, NewType)), None):
            return _reader(open_ended.__supertype__)
        read = _reader(next(option for option in get_args(hint) if option is not NoneType))
        return lambda value: None if value is None else read(value)
    if get_origin(hint) is Literal:
        return partial(_one_of, get_args(hint))
    if hint is Any:
        return partial(_checked, object)
    if hint is float:
        return partial(_checked, (int, float))
    return partial(_checked, get_origin(hint) or hint)


def _one_of(options: tuple[T, ...], value: Any) -> T:
    """Return the option that equals the value. Raises ValueError if none does."""
    return options[options.index(value)]


def _checked(kind: Any, value: T) -> T:
    """Return the value if it is of that type, so that damage which leaves valid JSON gets no further."""
    if not isinstance(value, kind):
        raise TypeError(kind)
    return value
