"""The JSON schemas of calls, from which a provider builds its grammar."""

from collections.abc import Container

from wakeline.config.models.providers import Grammar
from wakeline.core.values import Json
from wakeline.engine.call_styles.text_parser import ANSWER_TOOL
from wakeline.tools.registry import TOOLS

ANY_TEXT: Json = {"type": "string"}
RELATIVE_PATH: Json = {"type": "string", "pattern": r'^[^/~"\\\n][^"\\\n]*$'}

# An answer starts with no punctuation but what a word, number or path may begin with.
_ANSWER_START = r"^[^\n -#%-,.:-@\[-^{-~]"
_ANSWER_PATTERNS: dict[Grammar, str] = {
    "escaped": _ANSWER_START + r'([^"\\\n]|\\["\\nt])*$',
    "decoded": _ANSWER_START + r"[\s\S]*$",
}


def call_with(name: str, arguments: Json) -> Json:
    """Describe a call that has all of these arguments and no others."""
    return _call(name, closed_object(arguments, required=list(arguments)))


def ordinary_call(name: str, without: Container[str] = ()) -> Json:
    """Describe a call with the tool's own arguments, less those in `without`."""
    if name not in TOOLS:  # An MCP server's schema may hold what no grammar can.
        return _call(name, {"type": "object"})
    parameters = TOOLS[name].parameters(brief=True)
    arguments = {key: schema for key, schema in parameters["properties"].items() if key not in without}
    return _call(name, closed_object(arguments, required=parameters["required"]))


def answer_call(grammar: Grammar, *, may_echo_a_call: bool) -> Json:
    # Unless it is held to words, the model gives its last call as its answer.
    constraint: Json = {"pattern": _ANSWER_PATTERNS[grammar]} if may_echo_a_call else {"minLength": 1}
    return call_with(ANSWER_TOOL, {"answer": ANY_TEXT | constraint})


def response_format(schema: Json) -> Json:
    """Return the arguments for litellm that hold a reply to this schema."""
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "call", "schema": schema}}}


def _call(name: str, arguments: Json) -> Json:
    return closed_object({"name": {"const": name}, "arguments": arguments}, required=["name", "arguments"])


def closed_object(properties: Json, *, required: list[str]) -> Json:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
