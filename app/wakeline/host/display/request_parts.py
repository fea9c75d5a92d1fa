"""A request's body, in any provider's format, as the parts that a model reads and in the order that it reads them."""

import re
from dataclasses import dataclass
from typing import Any

from wakeline.core.text import size, to_json
from wakeline.core.values import Json

_SYSTEM = ("system", "instructions", "system_instruction", "systemInstruction")
_MESSAGES = ("messages", "contents", "input")
_RESULTS = ("tool_result", "function_call_output")
_MARKERS = ("cache_control", "cachePoint")  # they move with every request, and break no cache
_BASE64 = re.compile(r"[A-Za-z0-9+/]{4000,}=*")
_IMAGE_TOKENS = 1000


@dataclass(frozen=True, slots=True)
class Part:
    kind: str  # parameters, tools, system, user, assistant or results
    title: str
    text: str
    tokens: int  # estimated


def parts_of(body: Json) -> list[Part]:
    """Nothing is left out but cache markers and the bytes of images."""
    others = {name: value for name, value in body.items() if name not in (*_SYSTEM, *_MESSAGES, "tools")}
    parts = [Part("parameters", "parameters", "\n".join(f"{key}: {to_json(each)}" for key, each in others.items()), 0)]
    for entry in body.get("tools") or ():
        for tool in entry.get("function_declarations") or entry.get("functionDeclarations") or [entry]:
            parts.append(_tool(tool.get("function", tool)))
    parts += [_part("system", "system", _text(body[name])) for name in _SYSTEM if name in body]
    messages: list[Any] = next((body[name] for name in _MESSAGES if isinstance(body.get(name), list)), [])
    for number, message in enumerate(messages, 1):
        message = message if isinstance(message, dict) else {"role": "user", "content": message}  # a text to embed
        role = str(message.get("role") or message.get("type", ""))
        text = _text({name: value for name, value in message.items() if name != "role"})
        parts.append(
            _part(kind := _kind(role, message), f"{number}. {'tool result' if kind == 'results' else role}", text)
        )
    return parts


def _part(kind: str, title: str, text: str) -> Part:
    text, images = _BASE64.subn(lambda match: f"<{size(len(match[0]) * 3 / 4)} of base64>", text)
    return Part(kind, title, text, len(text) // 4 + images * _IMAGE_TOKENS)


def _kind(role: str, message: Json) -> str:
    content = message.get("content") or message.get("parts")
    first = content[0] if isinstance(content, list) and isinstance(content[0], dict) else {}
    is_result = first.get("type") in _RESULTS or first.keys() & {"function_response", "functionResponse", "toolResult"}
    if role in ("tool", *_RESULTS) or is_result:
        return "results"
    return {"system": "system", "developer": "system", "user": "user"}.get(role, "assistant")


def _tool(tool: Json) -> Part:
    schema = tool.get("parameters") or tool.get("input_schema") or {}
    lines = [str(tool.get("description", ""))]
    for name, entry in schema.get("properties", {}).items():
        needed = "" if name in schema.get("required", ()) else ", optional"
        more = {key: value for key, value in entry.items() if key not in ("type", "description")}
        words = [
            f"  {name} ({entry.get('type', 'any')}{needed})",
            entry.get("description"),
            to_json(more) if more else "",
        ]
        lines.append(" ".join(filter(None, words)))
    return Part("tools", f"tool {tool.get('name', '')}", "\n".join(lines), len(to_json(tool)) // 4)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(filter(None, map(_text, value)))
    if not isinstance(value, dict):
        return "" if value is None else str(value)
    fields = {name: each for name, each in value.items() if name not in _MARKERS and each not in (None, [])}
    match fields:
        case {"function": {"name": name, "arguments": given}} | {"name": name, "input": given}:
            head = f"→ {name} {given if isinstance(given, str) else to_json(given)}"
            rest = {key: each for key, each in fields.items() if key not in ("function", "name", "input", "type")}
            return "\n".join([head, *(f"  [{key}: {_brief(each)}]" for key, each in rest.items())])
        case {"function_response": {"response": {"content": result}} as answer}:
            return f"[result of {answer.get('name')}, {answer.get('id')}]\n{_text(result)}"
    lines = []
    for name, each in fields.items():
        if name in ("text", "content", "parts", "tool_calls", "output"):
            lines.append(_text(each))
        elif name != "type":
            lines.append(f"[{name}: {_brief(each)}]")
    return "\n".join(filter(None, lines))


def _brief(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value)
