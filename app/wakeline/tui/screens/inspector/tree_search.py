"""Finding a phrase in the keys and values of JSON data, whether they are folded or not."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from wakeline.core.text import for_terminal, to_json
from wakeline.tui.screens.inspector.matches import lowered

Place = tuple[str | int, ...]  # These are the keys and indexes that lead from the root to a value.


class Field(NamedTuple):
    """A key, or a value that holds no others, as text in lower case."""

    place: Place
    text: str
    is_key: bool


class Hit(NamedTuple):
    field: Field
    nth: int  # It comes after this many other matches in the field.


def children_of(value: Any) -> list[tuple[str | int, Any]]:
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, list):
        return list(enumerate(value))
    return []


def value_at(data: Any, place: Place) -> Any:
    for key in place:
        data = data[key]
    return data


def fields_of(value: Any, place: Place = ()) -> Iterator[Field]:
    for key, child in children_of(value):
        here = (*place, key)
        if isinstance(key, str):
            yield Field(here, lowered(for_terminal(key)), is_key=True)
        if isinstance(child, dict | list):
            yield from fields_of(child, here)
        else:
            text = child if isinstance(child, str) else to_json(child)
            yield Field(here, lowered(for_terminal(text)), is_key=False)


def find_in(fields: list[Field], pattern: re.Pattern[str]) -> list[Hit]:
    return [Hit(field, nth) for field in fields for nth in range(len(pattern.findall(field.text)))]
