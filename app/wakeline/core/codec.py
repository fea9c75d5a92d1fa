"""Records to and from the JSON of a ledger line."""

import re
import zlib
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from datetime import datetime, tzinfo
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, Literal, NewType, TypeVar, Union, get_args, get_origin

from wakeline.core import events
from wakeline.core.events import Event, Record
from wakeline.core.text import to_json
from wakeline.core.values import Json

FORMAT = 2
T = TypeVar("T")

EVENT_TYPES: dict[str, type[Event]] = {
    re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower(): kind
    for name, kind in vars(events).items()
    if isinstance(kind, type) and issubclass(kind, Event) and kind is not Event
}
_NAMES = {kind: name for name, kind in EVENT_TYPES.items()}


class NewerFormatError(Exception):
    """Not damage: a later wakeline wrote this, and skipping it could change what the session means."""


def type_name(event: Event) -> str:
    return _NAMES[type(event)]


def encode(record: Record) -> Json:
    head = {"seq": record.seq, "time": record.time, "type": type_name(record.event), "v": FORMAT}
    return {**head, **({"thread": record.thread} if record.thread else {}), **plain(record.event)}


def line_of(record: Record) -> str:
    """Give the record as a ledger has it, without the newline. Its last field is a checksum of the bytes before."""
    fields = to_json(encode(record)).removesuffix("}")
    return f'{fields},"crc":"{zlib.crc32(fields.encode()):08x}"}}'


def decode(data: Json) -> Record:
    """Raises KeyError, TypeError or ValueError for what is not a record."""
    if data["v"] > FORMAT:
        raise NewerFormatError
    _checked(tzinfo, datetime.fromisoformat(data["time"]).tzinfo)
    event = build(EVENT_TYPES[data["type"]], data)
    return Record(_checked(int, data["seq"]), data["time"], event, _checked(str, data.get("thread", "")))


def plain(value: Any) -> Any:
    """A dataclass as JSON data."""
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    return [plain(item) for item in value] if isinstance(value, tuple) else value


def build(kind: type[T], data: Json) -> T:
    """The reverse of `plain`. Unknown fields are ignored."""
    return kind(**{name: read(data[name]) for name, read in _readers(kind) if name in data})  # type: ignore[arg-type]


@cache
def _readers(kind: Any) -> list[tuple[str, Callable[[Any], Any]]]:
    return [(field.name, _reader(field.type)) for field in fields(kind)]


def _reader(hint: Any) -> Callable[[Any], Any]:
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
        return lambda value: get_args(hint)[get_args(hint).index(value)]
    return partial(_checked, {Any: object, float: (int, float)}.get(hint) or get_origin(hint) or hint)


def _checked(kind: Any, value: T) -> T:
    """Damage that leaves valid JSON must not get as far as the code that trusts these types."""
    if not isinstance(value, kind):
        raise TypeError(kind)
    return value
