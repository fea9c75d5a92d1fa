"""Nodes that work on text."""

import re
from collections.abc import Iterator
from string import Formatter
from typing import Any

from wakeline.core.json_values import as_json, as_list, as_object, as_text, check_size, dumps, lookup, parsed_if_json
from wakeline.workflows.errors import NodeError
from wakeline.workflows.interpreter.node_type import NodeContext
from wakeline.workflows.interpreter.pin_values import joined, unescaped
from wakeline.workflows.nodes.registry import pure_node

_PLACEHOLDER = re.compile(r"\{\{([^{}]*)\}\}")
# A filter's name, and perhaps an argument: in double quotes, in single quotes, or bare.
_FILTER = re.compile(r"""\|\s*(\w+)\s*(?:\(\s*(?:"([^"]*)"|'([^']*)'|([^()]*))\s*\))?""")
_NO_LIMIT = -1  # for str.split and str.replace


@pure_node("concat")
def concat(ctx: NodeContext) -> str:
    saved = ctx.node.config.get("separator")
    separator = unescaped(saved) if isinstance(saved, str) else " "
    return joined(separator, map(as_text, ctx.listed.values()))


@pure_node("join")
def join(ctx: NodeContext) -> str:
    return joined(unescaped(ctx.text("delimiter", ",")), map(as_text, as_list(ctx.get("items"))))


@pure_node("split")
def split(ctx: NodeContext) -> list[str]:
    text = ctx.text("text")
    delimiter = unescaped(ctx.text("delimiter", ","))
    most_splits = ctx.optional_integer("maxsplit")
    if most_splits is None:
        most_splits = _NO_LIMIT
    parts = text.split(delimiter, most_splits) if delimiter else [text]
    if ctx.get("trim", True):
        parts = [part.strip() for part in parts]
    if ctx.get("drop_empty", True):
        parts = [part for part in parts if part]
    return parts


@pure_node("length")
def length(ctx: NodeContext) -> int:
    return len(ctx.text("text"))


@pure_node("contains")
def contains(ctx: NodeContext) -> bool:
    pattern = ctx.text("pattern")
    return pattern != "" and pattern in ctx.text("text")


@pure_node("is_empty_string")
def is_empty(ctx: NodeContext) -> bool:
    return not ctx.text("text")


@pure_node("trim")
def trim(ctx: NodeContext) -> str:
    return ctx.text("text").strip()


@pure_node("lowercase")
def lowercase(ctx: NodeContext) -> str:
    return ctx.text("text").lower()


@pure_node("uppercase")
def uppercase(ctx: NodeContext) -> str:
    return ctx.text("text").upper()


@pure_node("substring")
def substring(ctx: NodeContext) -> str:
    start = ctx.optional_integer("start")
    end = ctx.optional_integer("end")
    return ctx.text("text")[start:end]


@pure_node("replace")
def replace(ctx: NodeContext) -> str:
    text = ctx.text("text")
    pattern = ctx.text("pattern")
    replacement = ctx.text("replacement")
    limit = _replacement_limit(ctx)
    if not pattern:
        return text
    times = text.count(pattern)
    if limit >= 0:
        times = min(times, limit)
    check_size(len(text) + len(replacement) * times)
    return text.replace(pattern, replacement, limit)


def _replacement_limit(ctx: NodeContext) -> int:
    match ctx.text("mode").strip().lower():
        case "all" | "":
            return _NO_LIMIT
        case "first":
            return 1
        case _:
            return int(ctx.number("mode"))


@pure_node("string_template")
def string_template(ctx: NodeContext) -> str:
    return joined("", _fill_template(ctx.text("template"), parsed_if_json(ctx.get("vars"))))


def _fill_template(template: str, values: Any) -> Iterator[str]:
    position = 0
    for placeholder in _PLACEHOLDER.finditer(template):
        yield template[position : placeholder.start()]
        yield _evaluate(placeholder[1], values)
        position = placeholder.end()
    yield template[position:]


def _evaluate(expression: str, values: Any) -> str:
    """Return the text for a placeholder such as `names | join(", ") | upper`. Unknown filters do nothing."""
    value = lookup(values, expression.partition("|")[0].strip())
    if value is None:
        return ""
    for filter_call in _FILTER.finditer(expression):
        match filter_call[1]:
            case "json":
                value = dumps(value, sort_keys=True)
            case "join":
                value = joined(unescaped(_separator_of(filter_call)), map(as_text, as_list(value)))
            case "trim":
                value = as_text(value).strip()
            case "lower":
                value = as_text(value).lower()
            case "upper":
                value = as_text(value).upper()
    return as_text(value)


def _separator_of(join_filter: re.Match[str]) -> str:
    _, double_quoted, single_quoted, bare = join_filter.groups()
    if double_quoted is not None:
        return double_quoted
    if single_quoted is not None:
        return single_quoted
    return bare or ", "


class _SafeFormatter(Formatter):
    """`str.format`, with no way to an object's private attributes or to a field that would fill the memory."""

    def __init__(self) -> None:
        self._characters = 0

    def get_field(self, field_name: str, args: Any, kwargs: Any) -> Any:
        name = field_name.partition("[")[0].partition(".")[0]
        if "._" in field_name or name not in kwargs:
            raise NodeError(f"The template's {{{field_name}}} is not among the values.")
        return super().get_field(field_name, args, kwargs)

    def format_field(self, value: Any, format_spec: str) -> str:
        width_and_precision = re.findall(r"\d+", format_spec)
        check_size(sum(map(int, width_and_precision)))
        text = format(value, format_spec)
        self._characters += len(text)
        check_size(self._characters)
        return text


@pure_node("format")
def format_text(ctx: NodeContext) -> str:
    template = ctx.text("template")
    values = as_json(as_object(parsed_if_json(ctx.get("values"))))
    return _SafeFormatter().vformat(template, (), values)
