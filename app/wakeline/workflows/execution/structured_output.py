"""Structured output: asking for JSON that fits a schema, and checking what comes."""

from typing import Any

from wakeline.core.json_values import as_json
from wakeline.core.loose_json import parse_loosely
from wakeline.core.text import one_line, to_json
from wakeline.core.values import Json
from wakeline.workflows.errors import NODE_ERRORS, NodeError

_LONGEST_FAULT_CHARACTERS = 200


def _without_outside_references(schema: Any) -> Any:
    """Drop each reference to a schema that is kept elsewhere, so that it is never fetched and allows anything."""
    if isinstance(schema, list):
        return list(map(_without_outside_references, schema))
    if not isinstance(schema, dict):
        return schema
    kept = {key: _without_outside_references(value) for key, value in schema.items()}
    target = kept.get("$ref")
    if isinstance(target, str) and not target.startswith("#"):
        del kept["$ref"]
    return kept


def instruction(schema: Json) -> str:
    """Return the words that ask for the schema in the system prompt.

    Some servers ignore `response_format`, and others obey it without showing it to the model.
    """
    return f"Give your answer as JSON alone, fitting this JSON Schema:\n{to_json(_without_outside_references(schema))}"


def response_format(schema: Json) -> Json:
    schema = _without_outside_references(schema) or {"type": "object"}
    return {"type": "json_schema", "json_schema": {"name": "response", "schema": schema}}


def _validator(schema: Json) -> Any:
    from jsonschema.validators import validator_for
    from referencing import Registry

    return validator_for(schema)(_without_outside_references(schema), registry=Registry())


def check_schema(schema: Json) -> None:
    from jsonschema import SchemaError

    try:
        _validator(schema).check_schema(schema)
    except SchemaError as error:
        raise NodeError(f"Its schema is not valid: {one_line(error.message, _LONGEST_FAULT_CHARACTERS)}") from None


def parse_reply(text: str, schema: Json) -> Any:
    """Return the JSON in a model's reply. Raises NodeError if there is none that fits the schema."""
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    try:
        data = as_json(parse_loosely(text))
        if error := best_match(_validator(schema).iter_errors(data)):
            raise NodeError(f"At {error.json_path}, {one_line(error.message, _LONGEST_FAULT_CHARACTERS)}.")
    except (*NODE_ERRORS, Unresolvable, RecursionError) as fault:
        raise NodeError(f"The model's reply does not fit the schema. {fault}") from None
    return data
