"""Making a server's JSON Schema one that every provider takes. The server still checks the arguments by its own."""

import re
from typing import Any

from wakeline.core.errors import ToolError
from wakeline.core.values import Json

_MOST_PARTS = 2000
_DEEPEST = 12
_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_ALTERNATIVES = ("anyOf", "oneOf")
_PLAIN = (
    *("type", "description", "enum", "const", "default", "format", "pattern", "minimum", "maximum", "minLength"),
    *("maxLength", "minItems", "maxItems"),
)


def adapted(schema: Json) -> Json:
    """An object with properties, and no references. Raises ToolError, with the reason, if it cannot be one."""
    top = _Adapter(schema).part(schema, ())
    shapes = [each for name in _ALTERNATIVES for each in top.get(name, ())]
    properties, required = dict(top.get("properties", {})), list(top.get("required", ()))
    for shape in shapes:
        for name, part in shape.get("properties", {}).items():
            known = properties.setdefault(name, part)
            properties[name] = known if known == part else {"anyOf": [*known.get("anyOf", [known]), part]}
    required += (name for name in properties if shapes and all(name in shape.get("required", ()) for shape in shapes))
    for name in [name for name in properties if not _ARGUMENT_NAME.fullmatch(name)]:
        if name in required:
            raise ToolError(f"providers refuse the name of its argument {name[:80]!r}")
        del properties[name]
    return {"type": "object", "properties": properties, "required": list(dict.fromkeys(required))}


class _Adapter:
    def __init__(self, whole: Json) -> None:
        self._whole = whole
        self._parts = 0

    def part(self, given: Any, within: tuple[object, ...]) -> Json:
        """`within` has an entry for each level above: the reference that led there, if one did."""
        self._parts += 1
        if self._parts > _MOST_PARTS:
            raise ToolError("its schema is too large")
        if not isinstance(given, dict):
            return {}
        if (reference := given.get("$ref")) is not None:
            rest = {name: value for name, value in given.items() if name != "$ref" and value not in ({}, [])}
            target = {"type": "object"} if reference in within else self._target(reference)
            return self.part(target | rest, (*within, reference))
        inner = (*within, None)
        part = {name: given[name] for name in _PLAIN if given.get(name) is not None}
        if within.count(None) >= _DEEPEST:
            return {name: part[name] for name in ("description",) if name in part}
        for name in _ALTERNATIVES:
            if isinstance(given.get(name), list) and given[name]:
                part["anyOf"] = [self.part(each, inner) for each in given[name]]
        properties = {name: self.part(each, inner) for name, each in _of(given, "properties", dict).items()}
        required = _of(given, "required", list)
        for each in (self.part(each, inner) for each in _of(given, "allOf", list)):
            part, properties = each | part, each.get("properties", {}) | properties
            required = required + each.get("required", [])
        kinds = part["type"] if isinstance(part.get("type"), list) else [part.get("type")]
        if properties or "object" in kinds:
            part |= {
                "properties": properties,
                "required": [x for x in required if isinstance(x, str) and x in properties],
            }
        if "array" in kinds and "items" not in part:
            part["items"] = self.part(given.get("items"), inner)
        if isinstance(more := given.get("additionalProperties"), dict) and more:
            part["additionalProperties"] = self.part(more, inner)
        return part

    def _target(self, reference: Any) -> Json:
        target: Any = self._whole if str(reference).startswith("#") else {}
        for step in str(reference).split("/")[1:]:
            target = {str(at): each for at, each in enumerate(target)} if isinstance(target, list) else target
            target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
        return target if isinstance(target, dict) else {}


def _of(schema: Json, name: str, kind: type) -> Any:
    return schema[name] if isinstance(schema.get(name), kind) else kind()
