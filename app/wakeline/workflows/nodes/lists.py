"""Nodes that work on lists."""

from contextlib import suppress
from typing import Any

from wakeline.core.json_values import CHARACTERS_PER_ITEM, as_list, as_names, check_size, dumps, lookup
from wakeline.core.values import Json
from wakeline.workflows.errors import NodeError
from wakeline.workflows.interpreter.node_type import NodeContext
from wakeline.workflows.nodes.registry import pure_node


def _array(ctx: NodeContext) -> list[Any]:
    """Return the `array` pin. Unlike with `as_list`, what is not a list counts as empty."""
    value = ctx.get("array")
    return value if isinstance(value, list) else []


def _field_or_whole(item: Any, key: str) -> Any:
    return item.get(key) if key and isinstance(item, dict) else item


@pure_node("array_length")
def array_length(ctx: NodeContext) -> int:
    return len(_array(ctx))


@pure_node("has_tools")
def has_tools(ctx: NodeContext) -> bool:
    return bool(_array(ctx))


@pure_node("array_append")
def array_append(ctx: NodeContext) -> list[Any]:
    return [*as_list(ctx.get("array")), ctx.get("item")]


@pure_node("make_array")
def make_array(ctx: NodeContext) -> list[Any]:
    return [value for value in ctx.listed.values() if value is not None]


@pure_node("array_concat")
def array_concat(ctx: NodeContext) -> list[Any]:
    arrays = [as_list(value) for value in ctx.listed.values()]
    check_size(sum(map(len, arrays)) * CHARACTERS_PER_ITEM)
    return [item for array in arrays for item in array]


@pure_node("array_map")
def array_map(ctx: NodeContext) -> list[Any]:
    key = ctx.text("key")
    return [_field_or_whole(item, key) for item in as_list(ctx.get("items"))]


@pure_node("array_filter")
def array_filter(ctx: NodeContext) -> list[Any]:
    key = ctx.text("key")
    wanted = ctx.get("value")
    return [item for item in as_list(ctx.get("items")) if _field_or_whole(item, key) == wanted]


@pure_node("array_dedup")
def array_dedup(ctx: NodeContext) -> list[Any]:
    path = ctx.text("key")
    kept: dict[str, Any] = {}
    for item in as_list(ctx.get("array")):
        field = lookup(item, path) if path else None
        # The two shapes differ, so that a whole item is never taken for another item's field.
        identity = [item] if field is None else {path: field}
        kept.setdefault(dumps(identity, sort_keys=True), item)
    return list(kept.values())


@pure_node("get_element", output=None)
def get_element(ctx: NodeContext) -> Json:
    with suppress(NodeError, IndexError):
        return {"result": _array(ctx)[int(ctx.number("index"))], "found": True}
    return {"result": ctx.get("default"), "found": False}


@pure_node("get_random_element", output=None)
def get_random_element(ctx: NodeContext) -> Json:
    items = _array(ctx)
    if not items:
        return {"result": ctx.get("default"), "found": False}
    return {"result": items[int(ctx.run.thread.random() * len(items))], "found": True}


@pure_node("tools_allowlist", output="tools")
def tools_allowlist(ctx: NodeContext) -> list[str]:
    return as_names(ctx.node.data.get("literalValue"))
