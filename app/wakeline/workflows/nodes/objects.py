"""Literals, and nodes that work on objects and JSON."""

from contextlib import suppress
from typing import Any

from wakeline.core.json_values import JsonValueError, as_list, as_object, as_text, dumps, lookup, parsed_if_json
from wakeline.core.loose_json import parse_loosely
from wakeline.core.values import Json
from wakeline.workflows.interpreter.node_type import NodeContext
from wakeline.workflows.interpreter.pin_values import with_path
from wakeline.workflows.nodes.registry import pure_node

EMPTY_VALUES: Json = {"string": "", "number": 0, "boolean": False, "array": [], "object": {}}  # by the type of a pin
META_HEADER = {"schema": "abstractcode.agent.v1.meta", "version": 1}

_BLANKS: tuple[Any, ...] = (None, "", [], {})
_WIDEST_INDENT = 16


@pure_node("literal_string", "literal_number", "literal_boolean", "literal_array", "literal_json", output="value")
def literal(ctx: NodeContext) -> Any:
    empty = EMPTY_VALUES.get(ctx.node.type.removeprefix("literal_"), {})
    return ctx.node.data.get("literalValue", empty)


@pure_node("json_schema", output=None)
def json_schema(ctx: NodeContext) -> Json:
    schema = ctx.node.data.get("literalValue", {})
    return {"value": schema, "schema": schema}


@pure_node("get", output="value")
def get(ctx: NodeContext) -> Any:
    value = lookup(ctx.get("object"), ctx.text("key"))
    return ctx.get("default") if value is None else value


@pure_node("set")
def set_key(ctx: NodeContext) -> Any:
    target = ctx.get("object")
    key = ctx.text("key")
    return with_path(target, key, ctx.get("value")) if key else as_object(target)


@pure_node("merge")
def merge(ctx: NodeContext) -> Json:
    return as_object(ctx.get("a")) | as_object(ctx.get("b"))


@pure_node("make_object")
def make_object(ctx: NodeContext) -> Json:
    return {pin: value for pin, value in ctx.listed.items() if not pin.startswith("_")}


@pure_node("break_object", output=None)
def break_object(ctx: NodeContext) -> Json:
    value = ctx.get("object")
    if isinstance(value, str):
        with suppress(JsonValueError):
            value = _wrap_scalar(parse_loosely(value))
    config = as_object(ctx.node.data.get("breakConfig"))
    paths = as_list(config.get("selectedPaths")) or ctx.node.outputs
    return {path: lookup(value, path) for path in map(as_text, paths)}


@pure_node("coalesce")
def coalesce(ctx: NodeContext) -> Any:
    return next((value for value in ctx.listed.values() if value is not None), None)


def _wrap_scalar(value: Any) -> Any:
    return value if isinstance(value, dict | list) else {"value": value}


@pure_node("parse_json")
def parse_json(ctx: NodeContext) -> Any:
    value = ctx.get("text", "")
    return _wrap_scalar(parse_loosely(value) if isinstance(value, str) else value)


@pure_node("stringify_json")
def stringify_json(ctx: NodeContext) -> str:
    value = ctx.get("value")
    if isinstance(value, str) and value.lstrip().startswith("```"):
        with suppress(JsonValueError):
            value = parse_loosely(value)
    return dumps(parsed_if_json(value), sort_keys=bool(ctx.get("sort_keys")), **_layout(ctx))


def _layout(ctx: NodeContext) -> Json:
    """Return the options for `json.dumps`. Older nodes have an `indent` pin in place of `mode`."""
    minified = {"separators": (",", ":")}
    match ctx.text("mode").strip().lower():
        case "minified":
            return minified
        case "none":
            return {}
        case "" if ctx.get("indent") is not None:
            indent = min(int(ctx.number("indent")), _WIDEST_INDENT)
            return {"indent": indent} if indent > 0 else minified
        case _:
            return {"indent": 2}


@pure_node("make_context", output="context")
def make_context(ctx: NodeContext) -> Json:
    return as_object(ctx.get("context_extra")) | {"task": ctx.text("task"), "messages": as_list(ctx.get("messages"))}


def _pins_over_extra(ctx: NodeContext) -> Json:
    """Return the object on the `extra` pin, with the other pins that are not blank laid over it."""
    pins = {pin: value for pin, value in ctx.listed.items() if pin != "extra" and value not in _BLANKS}
    return as_object(ctx.get("extra")) | pins


@pure_node("make_meta", output="meta")
def make_meta(ctx: NodeContext) -> Json:
    return META_HEADER | _pins_over_extra(ctx)


@pure_node("make_scratchpad", output="scratchpad")
def make_scratchpad(ctx: NodeContext) -> Json:
    return _pins_over_extra(ctx)


@pure_node("tool_parameters", output=None)
def tool_parameters(ctx: NodeContext) -> Json:
    arguments = {pin: value for pin, value in ctx.listed.items() if value is not None}
    name = as_text(as_object(ctx.node.data.get("toolParametersConfig")).get("tool")).strip()
    return arguments | {"tool_call": {"name": name, "arguments": arguments}}
