"""Making a server's JSON Schema one that every provider takes. The server still checks the arguments by its own."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from wakeline.core.errors import ToolError
from wakeline.core.values import Json

_MOST_PARTS = 2000
_MOST_LEVELS = 12
_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_KEYWORDS_COPIED = (
    *("type", "description", "enum", "const", "default", "format", "pattern", "minimum", "maximum", "minLength"),
    *("maxLength", "minItems", "maxItems"),
)


def adapt_schema(schema: Json) -> Json:
    """Return an object's schema with properties and no references. Raise ToolError with the reason if it cannot be."""
    top = _Adapter(schema).adapt(schema, depth=0, references=())
    properties = dict(top.get("properties", {}))
    required = list(top.get("required", ()))

    # Providers take no alternatives at the top, so all their properties go into the one object.
    if alternatives := top.get("anyOf"):
        for alternative in alternatives:
            for name, part in alternative.get("properties", {}).items():
                properties[name] = _either(properties.get(name, part), part)
        for name in properties:
            if all(name in alternative.get("required", ()) for alternative in alternatives):
                required.append(name)

    for name in list(properties):
        if not _ARGUMENT_NAME.fullmatch(name):
            if name in required:
                raise ToolError(f"providers refuse the name of its argument {name[:80]!r}")
            del properties[name]
    return {"type": "object", "properties": properties, "required": list(dict.fromkeys(required))}


def _either(first: Json, second: Json) -> Json:
    if first == second:
        return first
    return {"anyOf": [*first.get("anyOf", [first]), second]}


class _Adapter:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._part_count = 0

    def adapt(self, schema: Any, *, depth: int, references: tuple[object, ...]) -> Json:
        """Adapt one part of the schema. `references` are those that were followed on the way to it."""
        self._part_count += 1
        if self._part_count > _MOST_PARTS:
            raise ToolError("its schema is too large")
        if not isinstance(schema, dict):
            return {}

        reference = schema.get("$ref")
        if reference is not None:
            is_recursive = reference in references
            target = {"type": "object"} if is_recursive else self._resolve(str(reference))
            siblings = {
                keyword: value for keyword, value in schema.items() if keyword != "$ref" and value not in ({}, [])
            }
            return self.adapt(target | siblings, depth=depth, references=(*references, reference))

        part = {keyword: schema[keyword] for keyword in _KEYWORDS_COPIED if schema.get(keyword) is not None}
        if depth >= _MOST_LEVELS:
            return {"description": part["description"]} if "description" in part else {}
        return _with_children(part, schema, partial(self.adapt, depth=depth + 1, references=references))

    def _resolve(self, reference: str) -> Json:
        """Follow a JSON pointer. One that leads outside the schema, or nowhere, allows anything."""
        if not reference.startswith("#"):
            return {}
        target: Any = self._root
        for step in reference.split("/")[1:]:
            if isinstance(target, list):
                target = {str(index): item for index, item in enumerate(target)}
            if not isinstance(target, dict):
                return {}
            target = target.get(step.replace("~1", "/").replace("~0", "~"))
        return target if isinstance(target, dict) else {}


def _with_children(part: Json, schema: Json, adapt: Callable[[Any], Json]) -> Json:
    """Add to `part` the schemas that are nested in `schema`, each adapted."""
    for keyword in ("anyOf", "oneOf"):
        if alternatives := _list_at(schema, keyword):
            part["anyOf"] = [adapt(alternative) for alternative in alternatives]

    properties = {name: adapt(child) for name, child in _object_at(schema, "properties").items()}
    required = list(_list_at(schema, "required"))
    for component in map(adapt, _list_at(schema, "allOf")):
        part = component | part
        properties = component.get("properties", {}) | properties
        required += component.get("required", [])

    types = _list_at(part, "type") or [part.get("type")]
    if properties or "object" in types:
        part["properties"] = properties
        part["required"] = [name for name in required if isinstance(name, str) and name in properties]
    if "array" in types and "items" not in part:
        part["items"] = adapt(schema.get("items"))
    if additional := _object_at(schema, "additionalProperties"):
        part["additionalProperties"] = adapt(additional)
    return part


def _list_at(schema: Json, keyword: str) -> list[Any]:
    value = schema.get(keyword)
    return value if isinstance(value, list) else []


def _object_at(schema: Json, keyword: str) -> Json:
    value = schema.get(keyword)
    return value if isinstance(value, dict) else {}
