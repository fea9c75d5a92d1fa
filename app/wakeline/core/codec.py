"""Records to and from the JSON of a ledger line."""

import re
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin

from wakeline.core import events
from wakeline.core.events import Event, Record
from wakeline.core.values import Json

FORMAT = 1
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


def decode(data: Json) -> Record:
    """Raises KeyError, TypeError or ValueError for what is not a record."""
    if data["v"] > FORMAT:
        raise NewerFormatError
    return Record(int(data["seq"]), data["time"], build(EVENT_TYPES[data["type"]], data), data.get("thread", ""))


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
        return lambda values: tuple(map(read, values))
    if get_origin(hint) is UnionType:
        read = _reader(next(option for option in get_args(hint) if option is not NoneType))
        return lambda value: None if value is None else read(value)
    return lambda value: value
