"""Literals, and nodes that work on objects and JSON."""

from contextlib import suppress
from typing import Any

from wakeline.core.values import Json
from wakeline.workflows.definition.pin_values import (
    NodeError,
    as_list,
    as_object,
    as_text,
    dumps,
    lookup,
    parse_loosely,
    parsed_if_json,
    with_path,
)
from wakeline.workflows.nodes.node import Use, pure

EMPTY: Json = {"string": "", "number": 0, "boolean": False, "array": [], "object": {}}
_EMPTY_PINS: tuple[Any, ...] = (None, "", [], {})


@pure("literal_string literal_number literal_boolean literal_array literal_json", "value")
def literal(use: Use) -> Any:
    return use.node.data.get("literalValue", EMPTY.get(use.node.type.removeprefix("literal_"), {}))


@pure("json_schema", None)
def json_schema(use: Use) -> Json:
    return dict.fromkeys(("value", "schema"), use.node.data.get("literalValue", {}))


@pure("get", "value")
def get(use: Use) -> Any:
    found = lookup(use.get("object"), use.text("key"))
    return use.get("default") if found is None else found


@pure("set")
def set_key(use: Use) -> Json:
    target, key = use.get("object"), use.text("key")
    return with_path(target, key, use.get("value")) if key else as_object(target)


@pure("merge")
def merge(use: Use) -> Json:
    return as_object(use.get("a")) | as_object(use.get("b"))


@pure("make_object")
def make_object(use: Use) -> Json:
    return {pin: value for pin, value in use.listed.items() if not pin.startswith("_")}


@pure("break_object", None)
def break_object(use: Use) -> Json:
    value, selected = use.get("object"), as_object(use.node.data.get("breakConfig")).get("selectedPaths")
    if isinstance(value, str):
        with suppress(NodeError):
            value = _boxed(parse_loosely(value))
    return {path: lookup(value, path) for path in map(as_text, as_list(selected) or use.node.outputs)}


@pure("coalesce")
def coalesce(use: Use) -> Any:
    return next((value for value in use.listed.values() if value is not None), None)


def _boxed(value: Any) -> Any:
    return value if isinstance(value, dict | list) else {"value": value}


@pure("parse_json")
def parse_json(use: Use) -> Any:
    value = use.get("text", "")
    return _boxed(parse_loosely(value) if isinstance(value, str) else value)


@pure("stringify_json")
def stringify_json(use: Use) -> str:
    value, mode, indent = use.get("value"), use.text("mode").strip().lower(), 2
    if isinstance(value, str) and value.lstrip().startswith("```"):
        with suppress(NodeError):
            value = parse_loosely(value)
    if not mode and use.get("indent") is not None:
        indent = min(int(use.number("indent")), 16)
        mode = "minified" if indent <= 0 else "beautify"
    layouts: dict[str, Json] = {"minified": {"separators": (",", ":")}, "none": {}}
    return dumps(parsed_if_json(value), sort_keys=bool(use.get("sort_keys")), **layouts.get(mode, {"indent": indent}))


@pure("make_context", "context")
def make_context(use: Use) -> Json:
    return as_object(use.get("context_extra")) | {"task": use.text("task"), "messages": as_list(use.get("messages"))}


def _gathered(use: Use, extra: str) -> Json:
    given = {pin: value for pin, value in use.listed.items() if pin != extra and value not in _EMPTY_PINS}
    return as_object(use.get(extra)) | given


@pure("make_meta", "meta")
def make_meta(use: Use) -> Json:
    return {"schema": "abstractcode.agent.v1.meta", "version": 1} | _gathered(use, "extra")


@pure("make_scratchpad", "scratchpad")
def make_scratchpad(use: Use) -> Json:
    return _gathered(use, "extra")


@pure("tool_parameters", None)
def tool_parameters(use: Use) -> Json:
    arguments = {pin: value for pin, value in use.listed.items() if value is not None}
    name = as_text(as_object(use.node.data.get("toolParametersConfig")).get("tool")).strip()
    return arguments | {"tool_call": {"name": name, "arguments": arguments}}
