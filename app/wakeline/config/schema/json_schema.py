"""The JSON Schema of config.json, with which an editor completes and checks it."""

import json

from pydantic.json_schema import GenerateJsonSchema

from wakeline.config.schema.fields import ConfigFields


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def config_schema_text() -> str:
    schema = {
        "$schema": GenerateJsonSchema.schema_dialect,
        **ConfigFields.model_json_schema(schema_generator=_WithoutFieldTitles),
        "title": "wakeline's config.json",
        # Editors that use VS Code's JSON server read these two.
        "allowComments": True,
        "allowTrailingCommas": True,
    }
    return json.dumps(schema, indent=2) + "\n"
