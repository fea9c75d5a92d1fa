"""Nodes that work on lists."""

from contextlib import suppress
from typing import Any

from wakeline.core.values import Json
from wakeline.workflows.definition.pin_values import NodeError, as_list, as_names, check_size, dumps, lookup
from wakeline.workflows.nodes.node import Use, pure


def _strictly(use: Use, pin: str) -> list[Any]:
    return value if isinstance(value := use.get(pin), list) else []


@pure("array_length")
def array_length(use: Use) -> int:
    return len(_strictly(use, "array"))


@pure("has_tools")
def has_tools(use: Use) -> bool:
    return bool(_strictly(use, "array"))


@pure("array_append")
def array_append(use: Use) -> list[Any]:
    return [*as_list(use.get("array")), use.get("item")]


@pure("make_array")
def make_array(use: Use) -> list[Any]:
    return [value for value in use.listed.values() if value is not None]


@pure("array_concat")
def array_concat(use: Use) -> list[Any]:
    lists = list(map(as_list, use.listed.values()))
    check_size(sum(map(len, lists)) * 10)
    return [item for each in lists for item in each]


@pure("array_map")
def array_map(use: Use) -> list[Any]:
    key = use.text("key")
    return [item.get(key) if isinstance(item, dict) and key else item for item in as_list(use.get("items"))]


@pure("array_filter")
def array_filter(use: Use) -> list[Any]:
    key, wanted = use.text("key"), use.get("value")
    items = as_list(use.get("items"))
    return [item for item in items if (item.get(key) if isinstance(item, dict) and key else item) == wanted]


@pure("array_dedup")
def array_dedup(use: Use) -> list[Any]:
    path = use.text("key")
    kept: dict[str, Any] = {}
    for item in as_list(use.get("array")):
        mark = lookup(item, path) if path else None
        kept.setdefault(dumps([item] if mark is None else {path: mark}, sort_keys=True), item)
    return list(kept.values())


@pure("get_element", None)
def get_element(use: Use) -> Json:
    with suppress(NodeError, IndexError):
        return {"result": _strictly(use, "array")[int(use.number("index"))], "found": True}
    return {"result": use.get("default"), "found": False}


@pure("get_random_element", None)
def get_random_element(use: Use) -> Json:
    items = _strictly(use, "array")
    return {"result": items[int(use.run.random() * len(items))] if items else use.get("default"), "found": bool(items)}


@pure("tools_allowlist", "tools")
def tools_allowlist(use: Use) -> list[str]:
    return as_names(use.node.data.get("literalValue"))
