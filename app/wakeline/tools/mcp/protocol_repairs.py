"""Putting right what strays from the protocol, where the SDK would refuse a whole answer for one part of it."""

from typing import Any

from wakeline.core.values import Json

_BLOCKS = {"text": "text", "image": "data", "audio": "data", "resource": "resource", "resource_link": "uri"}


def mend(result: Any) -> None:
    if isinstance(result, dict) and isinstance(result.get("content"), list):
        result["content"] = [_block(each) for each in result["content"]]
    elif isinstance(result, dict) and isinstance(result.get("tools"), list):
        named = (each for each in result["tools"] if isinstance(each, dict) and isinstance(each.get("name"), str))
        result["tools"] = [_tool(each) for each in named]


def _block(block: Any) -> Any:
    kind = str(block.get("type")) if isinstance(block, dict) else "none"
    if kind in _BLOCKS and block.get(_BLOCKS[kind]) is not None:
        return block
    return {"type": "text", "text": f"[A part of the result, of type {kind[:40]}, could not be read]"}


def _tool(tool: Json) -> Json:
    schema = tool["inputSchema"] if isinstance(tool.get("inputSchema"), dict) else {}
    properties, required = (schema.get(name) for name in ("properties", "required"))
    schema |= {
        "type": "object",
        "properties": {name: x if isinstance(x, dict) else {} for name, x in properties.items()}
        if isinstance(properties, dict)
        else {},
        "required": [name for name in required if isinstance(name, str)] if isinstance(required, list) else [],
    }
    return {
        "name": tool["name"],
        "description": str(tool.get("description") or tool.get("title") or ""),
        "inputSchema": schema,
    }
