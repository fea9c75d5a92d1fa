"""A rule as its file gives it. This imports pydantic, so it is loaded only when rules are read."""

from typing import Annotated, Any, Literal

import regex
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from wakeline.config.schema.validation import Model, Text, lowered, must_be

_NonEmptyText = Annotated[Text, Field(min_length=1), must_be("text, and not empty")]


def _split_names(names: Any) -> Any:
    return names.split("|") if isinstance(names, str) else names


def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    return regex.compile(pattern, regex.IGNORECASE)


def _checked_pattern(pattern: str) -> str:
    if "\b" in pattern:
        raise ValueError(r"has \b, which JSON reads as a backspace. Write \\b")
    try:
        compile_pattern(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"is not a regular expression: {error}") from error
    return pattern


class RuleEntry(Model):
    """A rule, which forbids the calls that it matches."""

    model_config = ConfigDict(alias_generator=None)  # These are abstract's names, which are not in camelCase.

    name: Text = Field(default="", description="A label. It is the file's name unless given.")
    tool: Annotated[
        list[_NonEmptyText],
        Field(min_length=1),
        BeforeValidator(_split_names, json_schema_input_type=str | list[str]),
        must_be("a name, or a list of names"),
    ] = Field(description="A tool's name, a prefix that ends in *, or a list of them.")
    input_matches: Annotated[str, AfterValidator(_checked_pattern)] = Field(
        default="", description="A regular expression, which ignores case. Without one, every call is blocked."
    )
    action: Annotated[Literal["block"], must_be('"block", which is the only action', lowered)]
    message: _NonEmptyText = Field(description="The reason, which the model is told.")
