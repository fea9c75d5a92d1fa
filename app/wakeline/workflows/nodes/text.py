"""Nodes that work on text."""

import re
from string import Formatter
from typing import Any

from wakeline.workflows.definition.pin_values import (
    NodeError,
    as_json,
    as_list,
    as_object,
    as_text,
    check_size,
    dumps,
    joined,
    lookup,
    parsed_if_json,
    unescaped,
)
from wakeline.workflows.nodes.node import Use, pure

_PLACEHOLDER = re.compile(r"\{\{([^{}]*)\}\}")
_FILTER = re.compile(r"""\|\s*(\w+)\s*(?:\(\s*(?:"([^"]*)"|'([^']*)'|([^()]*))\s*\))?""")


@pure("concat")
def concat(use: Use) -> str:
    separator = use.node.config.get("separator")
    return joined(unescaped(separator) if isinstance(separator, str) else " ", map(as_text, use.listed.values()))


@pure("join")
def join(use: Use) -> str:
    return joined(unescaped(use.text("delimiter", ",")), map(as_text, as_list(use.get("items"))))


@pure("split")
def split(use: Use) -> list[str]:
    text, delimiter = use.text("text"), unescaped(use.text("delimiter", ","))
    most = -1 if use.get("maxsplit") is None else int(use.number("maxsplit"))
    parts = text.split(delimiter, most) if delimiter else [text]
    parts = [part.strip() for part in parts] if use.get("trim", True) else parts
    return list(filter(None, parts)) if use.get("drop_empty", True) else parts


@pure("length")
def length(use: Use) -> int:
    return len(use.text("text"))


@pure("contains")
def contains(use: Use) -> bool:
    return bool(pattern := use.text("pattern")) and pattern in use.text("text")


@pure("is_empty_string")
def is_empty(use: Use) -> bool:
    return not use.text("text")


@pure("trim")
def trim(use: Use) -> str:
    return use.text("text").strip()


@pure("lowercase")
def lowercase(use: Use) -> str:
    return use.text("text").lower()


@pure("uppercase")
def uppercase(use: Use) -> str:
    return use.text("text").upper()


@pure("substring")
def substring(use: Use) -> str:
    start, end = (None if use.get(pin) is None else int(use.number(pin)) for pin in ("start", "end"))
    return use.text("text")[start:end]


@pure("replace")
def replace(use: Use) -> str:
    text, pattern, replacement = use.text("text"), use.text("pattern"), use.text("replacement")
    mode = use.text("mode").strip().lower() or "all"
    times = {"all": -1, "first": 1}.get(mode) or int(use.number("mode"))
    if not pattern:
        return text
    found = text.count(pattern)
    check_size(len(text) + len(replacement) * (found if times < 0 else min(found, times)))
    return text.replace(pattern, replacement, times)


@pure("string_template")
def string_template(use: Use) -> str:
    pieces, values = _PLACEHOLDER.split(use.text("template")), parsed_if_json(use.get("vars"))
    return joined("", (_filled(piece, values) if at % 2 else piece for at, piece in enumerate(pieces)))


def _filled(expression: str, values: Any) -> str:
    value = lookup(values, expression.partition("|")[0].strip())
    for match in _FILTER.finditer(expression) if value is not None else ():
        if match[1] == "json":
            value = dumps(value, sort_keys=True)
        elif match[1] == "join":
            given = next((each for each in (match[2], match[3], match[4] or None) if each is not None), ", ")
            value = joined(unescaped(given), map(as_text, as_list(value)))
        elif method := {"trim": "strip", "lower": "lower", "upper": "upper"}.get(match[1]):
            value = getattr(as_text(value), method)()
    return as_text(value)


class _Fields(Formatter):
    """`str.format`, with no way to an object's attributes or to a field that would fill the memory."""

    size = 0

    def get_field(self, field_name: str, args: Any, kwargs: Any) -> Any:
        if "._" in field_name or field_name.partition("[")[0].partition(".")[0] not in kwargs:
            raise NodeError(f"The template's {{{field_name}}} is not among the values.")
        return super().get_field(field_name, args, kwargs)

    def format_field(self, value: Any, format_spec: str) -> str:
        check_size(sum(map(int, re.findall(r"\d+", format_spec))))
        text = format(value, format_spec)
        self.size += len(text)
        check_size(self.size)
        return text


@pure("format")
def format_text(use: Use) -> str:
    return _Fields().vformat(use.text("template"), (), as_json(as_object(parsed_if_json(use.get("values")))))
