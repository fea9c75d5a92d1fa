"""Structured output: asking for JSON that fits a schema, and checking what comes."""

from typing import Any

from wakeline.core.text import one_line, to_json
from wakeline.core.values import Json
from wakeline.workflows.definition.pin_values import NodeError, as_json, parse_loosely


def _closed(schema: Any) -> Any:
    """A reference to a schema that is kept elsewhere is never fetched, and allows anything."""
    if isinstance(schema, list):
        return list(map(_closed, schema))
    if not isinstance(schema, dict):
        return schema
    outside = isinstance(target := schema.get("$ref"), str) and not target.startswith("#")
    return {key: _closed(value) for key, value in schema.items() if not (outside and key == "$ref")}


def instruction(schema: Json) -> str:
    """Some servers ignore `response_format`, and others obey it without showing it to the model."""
    return f"Give your answer as JSON alone, fitting this JSON Schema:\n{to_json(_closed(schema))}"


def response_format(schema: Json) -> Json:
    return {"type": "json_schema", "json_schema": {"name": "response", "schema": _closed(schema) or {"type": "object"}}}


def _validator(schema: Json) -> Any:
    from jsonschema.validators import validator_for
    from referencing import Registry

    return validator_for(schema)(_closed(schema), registry=Registry())


def check(schema: Json) -> None:
    from jsonschema import SchemaError

    try:
        _validator(schema).check_schema(schema)
    except SchemaError as error:
        raise NodeError(f"Its schema is not valid: {one_line(error.message, 200)}") from None


def read(text: str, schema: Json) -> Any:
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    try:
        data = as_json(parse_loosely(text))
        if error := best_match(_validator(schema).iter_errors(data)):
            raise NodeError(f"At {error.json_path}, {one_line(error.message, 200)}.")
    except (NodeError, Unresolvable, RecursionError) as fault:
        raise NodeError(f"The model's reply does not fit the schema. {fault}") from None
    return data
