"""Putting right what strays from the protocol, where the SDK would refuse a whole answer for one part of it."""

from typing import Any

from wakeline.core.values import Json

_REQUIRED_FIELD_BY_BLOCK_TYPE = {
    "text": "text",
    "image": "data",
    "audio": "data",
    "resource": "resource",
    "resource_link": "uri",
}


def repair_result(result: Json) -> None:
    """Repair the result of a tool's call, or a list of tools, in place."""
    if isinstance(result.get("content"), list):
        result["content"] = [_repair_block(block) for block in result["content"]]
    elif isinstance(result.get("tools"), list):
        named = [tool for tool in result["tools"] if isinstance(tool, dict) and isinstance(tool.get("name"), str)]
        result["tools"] = [_repair_tool(tool) for tool in named]


def _repair_block(block: Any) -> Any:
    block_type = str(block.get("type")) if isinstance(block, dict) else "none"
    required_field = _REQUIRED_FIELD_BY_BLOCK_TYPE.get(block_type)
    if required_field and block.get(required_field) is not None:
        return block
    return {"type": "text", "text": f"[A part of the result, of type {block_type[:40]}, could not be read]"}


def _repair_tool(tool: Json) -> Json:
    schema = _as_object(tool.get("inputSchema"))
    properties = {name: _as_object(part) for name, part in _as_object(schema.get("properties")).items()}
    required = schema["required"] if isinstance(schema.get("required"), list) else []
    names = [name for name in required if isinstance(name, str)]
    return {
        "name": tool["name"],
        "description": str(tool.get("description") or tool.get("title") or ""),
        "inputSchema": schema | {"type": "object", "properties": properties, "required": names},
    }


def _as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
