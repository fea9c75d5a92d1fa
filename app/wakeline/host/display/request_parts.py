"""A request's body, in any provider's format, as the parts that a model reads and in the order that it reads them."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from wakeline.core.text import size, to_json
from wakeline.core.values import Json

PartKind = Literal["parameters", "tools", "system", "user", "assistant", "results", "reply"]

# Providers have different names for the same thing.
_SYSTEM_FIELDS = ("system", "instructions", "system_instruction", "systemInstruction")
_MESSAGES_FIELDS = ("messages", "contents", "input")
_TOOL_LIST_FIELDS = ("function_declarations", "functionDeclarations", "tools")
_CONTENT_FIELDS = ("text", "content", "parts", "tool_calls", "output")
_RESULT_FIELDS = ("function_response", "functionResponse", "toolResult")
_RESULT_TYPES = ("tool_result", "function_call_output")
_CACHE_MARKERS = ("cache_control", "cachePoint")  # They move with every request, and break no cache.

_BASE64 = re.compile(r"[A-Za-z0-9+/]{4000,}=*")
_BYTES_PER_BASE64_CHARACTER = 3 / 4
_CHARACTERS_PER_TOKEN = 4
_TOKENS_PER_IMAGE = 1000


@dataclass(frozen=True, slots=True)
class Part:
    kind: PartKind
    title: str
    text: str
    tokens: int  # estimated


def parts_of(body: Json) -> list[Part]:
    """Split a request into its parts. Nothing is left out but cache markers, images' bytes and encrypted reasoning."""
    parts = [_parameters_part(body)]
    parts += [_tool_part(tool) for tool in _tools_in(body)]
    parts += [_text_part("system", "system", _text(body[name])) for name in _SYSTEM_FIELDS if name in body]
    parts += [_message_part(number, message) for number, message in enumerate(_messages_in(body), 1)]
    return parts


def _parameters_part(body: Json) -> Part:
    in_other_parts = (*_SYSTEM_FIELDS, *_MESSAGES_FIELDS, "tools")
    lines = [f"{name}: {to_json(value)}" for name, value in body.items() if name not in in_other_parts]
    return Part(kind="parameters", title="parameters", text="\n".join(lines), tokens=0)


def _tools_in(body: Json) -> list[Json]:
    tools = []
    for entry in body.get("tools") or ():
        declarations = next((entry[name] for name in _TOOL_LIST_FIELDS if entry.get(name)), [entry])
        tools += [declaration.get("function", declaration) for declaration in declarations]
    return tools


def _tool_part(tool: Json) -> Part:
    schema = tool.get("parameters") or tool.get("input_schema") or {}
    lines = [str(tool.get("description", ""))]
    for name, argument in schema.get("properties", {}).items():
        optional = "" if name in schema.get("required", ()) else ", optional"
        words = [f"  {name} ({argument.get('type', 'any')}{optional})"]
        if description := argument.get("description"):
            words.append(description)
        if constraints := _without(argument, "type", "description"):
            words.append(to_json(constraints))
        lines.append(" ".join(words))
    tokens = len(to_json(tool)) // _CHARACTERS_PER_TOKEN
    return Part(kind="tools", title=f"tool {tool.get('name', '')}", text="\n".join(lines), tokens=tokens)


def _messages_in(body: Json) -> list[Any]:
    return next((body[name] for name in _MESSAGES_FIELDS if isinstance(body.get(name), list)), [])


def _message_part(number: int, message: Any) -> Part:
    if not isinstance(message, dict):  # It is a text to embed.
        message = {"role": "user", "content": message}
    role = str(message.get("role") or message.get("type", ""))
    kind = _message_kind(role, message)
    title = "tool result" if kind == "results" else role
    part = _text_part(kind, f"{number}. {title}", _text(_without(message, "role")))
    encrypted_bytes = len(message.get("encrypted_content") or "") * _BYTES_PER_BASE64_CHARACTER
    return replace(part, tokens=part.tokens + int(encrypted_bytes) // _CHARACTERS_PER_TOKEN)


def _message_kind(role: str, message: Json) -> PartKind:
    content = message.get("content") or message.get("parts")
    first_block = content[0] if isinstance(content, list) and isinstance(content[0], dict) else {}
    holds_result = first_block.get("type") in _RESULT_TYPES or any(name in first_block for name in _RESULT_FIELDS)
    if role in ("tool", *_RESULT_TYPES) or holds_result:
        return "results"
    if role in ("system", "developer"):
        return "system"
    return "user" if role == "user" else "assistant"


def _text_part(kind: PartKind, title: str, text: str) -> Part:
    text, image_count = _BASE64.subn(_base64_placeholder, text)
    tokens = len(text) // _CHARACTERS_PER_TOKEN + image_count * _TOKENS_PER_IMAGE
    return Part(kind, title, text, tokens)


def _base64_placeholder(match: re.Match[str]) -> str:
    return f"<{size(len(match[0]) * _BYTES_PER_BASE64_CHARACTER)} of base64>"


def _text(content: Any) -> str:
    """Return a message's content, however it is nested, as readable text."""
    if content is None:
        return ""
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    if isinstance(content, dict):
        return _block_text(content)
    return str(content)


def _block_text(block: Json) -> str:
    fields = {name: value for name, value in block.items() if name not in _CACHE_MARKERS and value not in (None, [])}
    match fields:
        case {"function": {"name": tool, "arguments": arguments}} | {"name": tool, "input": arguments}:
            others = _without(fields, "function", "name", "input", "type")
            details = [f"  [{name}: {_as_text(value)}]" for name, value in others.items()]
            return "\n".join([f"→ {tool} {_as_text(arguments)}", *details])
        case {"type": "function_call", "name": tool, "arguments": arguments}:
            details = [f"  [{name}: {value}]" for name, value in _without(fields, "name", "arguments", "type").items()]
            return "\n".join([f"→ {tool} {_as_text(arguments)}", *details])
        case {"type": "reasoning", "encrypted_content": str(encrypted)}:
            amount = size(len(encrypted) * _BYTES_PER_BASE64_CHARACTER)
            return _text([fields.get("summary"), f"<{amount} of encrypted reasoning>", {"id": fields.get("id")}])
        case {"toolResult": {"toolUseId": call_id, "content": result} as response}:
            return _text([result, {"toolUseId": call_id}, _without(response, "toolUseId", "content")])
        case {"toolUse": {"toolUseId": call_id, "name": tool, "input": arguments}}:
            return f"→ {tool} {_as_text(arguments)}\n  [toolUseId: {call_id}]"
        case {"function_call": {"name": tool, "args": arguments} as made}:
            other_fields = _text([_without(made, "name", "args"), _without(fields, "function_call")])
            return f"→ {tool} {_as_text(arguments)}\n{other_fields}".rstrip()
        case {"function_response": {"response": {"content": result}} as response}:
            return f"[result of {response.get('name')}, {response.get('id')}]\n{_text(result)}"
    lines = []
    for name, value in fields.items():
        if name in _CONTENT_FIELDS:
            lines.append(_text(value))
        elif name != "type":
            lines.append(f"[{name}: {_as_text(value)}]")
    return "\n".join(filter(None, lines))


def _without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value)
