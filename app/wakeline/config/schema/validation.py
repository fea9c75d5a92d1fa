"""What the models of all settings files share: the kinds of value, and the wording of what is wrong with one.

This imports pydantic, which is slow to load. A module that quick commands need imports it inside a function.
"""

import re
from collections.abc import Callable
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, WrapValidator, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails, PydanticCustomError

from wakeline.config.formats.json_layout import is_note
from wakeline.core.errors import UsageError

Place = tuple[str | int, ...]  # the names and indexes that lead to a value
_SHAPES = {
    "model_type": "an object",
    "dict_type": "an object",
    "list_type": "a list",
    "string_type": "text",
    "string_too_short": "text, and not empty",
}
_LEAST_LIKENESS = 0.75  # that of two four-letter names which differ in one letter
_MOST_SHOWN = 60  # characters of a field's name in an error
_MOST_COMPARED = 100  # characters of a name that may be a misspelling


class Model(BaseModel):
    """An object in a settings file. Its fields are in camelCase there, and a null is the same as no value."""

    model_config = ConfigDict(
        frozen=True,
        extra="allow",
        alias_generator=to_camel,
        serialize_by_alias=True,
        defer_build=True,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls_and_notes(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {
            name: value
            for name, value in data.items()
            if value is not None and (not is_note(name) or name in cls.names())
        }

    @classmethod
    def names(cls) -> list[str]:
        """List the fields as a file spells them."""
        return [field.alias or name for name, field in cls.model_fields.items()]


AnyModel = TypeVar("AnyModel", bound=BaseModel)


def trimmed(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


def must_be(description: str, tidy: Callable[[Any], Any] = trimmed) -> WrapValidator:
    """Annotate a type with the words that follow "must be" in its error, and a function that reads its variants."""

    def validate(value: Any, handler: Callable[[Any], Any]) -> Any:
        try:
            return handler(tidy(value))
        except ValueError:
            raise PydanticCustomError("kind", "must be {description}", {"description": description}) from None

    return WrapValidator(validate)


def lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def listed(value: Any) -> Any:
    """Take one value for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def whole_number(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", value.strip()):
        return value.replace(",", "").strip()
    if isinstance(value, str) and re.search(r"\.\d{3}", value):
        raise ValueError("1.000 is one in some countries, and a thousand in others.")
    return amount(value)


def amount(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("pydantic would take true for 1.")
    return value.strip().removeprefix("$") if isinstance(value, str) else value


def one_of(choices: Any) -> WrapValidator:
    """Annotate a Literal, whose choices may then be written in any case. Where there is an "off", false means it."""

    def tidy(value: Any) -> Any:
        word = lowered(value)
        if word is True or word == "true":
            return "on"
        if word is False or word == "false":
            return "off"
        return word

    return must_be("one of " + ", ".join(get_args(choices)), tidy)


Text = Annotated[str, must_be("text")]
Texts = Annotated[list[Text], must_be("a list of texts", listed)]
Switch = Annotated[bool, must_be("true or false")]
Whole = Annotated[int, Field(ge=0), must_be("a whole number, 0 or more", whole_number)]
Count = Annotated[int, Field(ge=1), must_be("a whole number, 1 or more", whole_number)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), must_be("a number, 0 or more", amount)]


def dotted(place: Place) -> str:
    """Spell a place as `hooks.beforeTool[0].tool`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step[:_MOST_SHOWN]}" for step in place).removeprefix(
        "."
    )


def describe_error(error: ErrorDetails) -> str:
    """Say what is wrong, with no full stop. The value is left out, since it may be a secret.

    A validator words its own ValueError to follow the field's name, as in "must be a colour".
    """
    if error["type"] == "missing":
        complaint = f'needs "{error["loc"][-1]}"'
    elif error["type"] == "extra_forbidden":
        complaint = f'has "{str(error["loc"][-1])[:_MOST_SHOWN]}", which is not one of its fields'
    elif error["type"] in _SHAPES:
        complaint = f"must be {_SHAPES[error['type']]}"
    else:
        complaint = error["msg"].removeprefix("Value error, ").replace("Input should", "must").removesuffix(".")
    return f"{dotted(_subject_of(error))} {complaint}".strip()


def _subject_of(error: ErrorDetails) -> Place:
    """Return the place that an error is about. For a missing or unknown field, that is the object around it."""
    if error["type"] in ("missing", "extra_forbidden"):
        return error["loc"][:-1]
    return error["loc"]


def validate_model(model: type[AnyModel], data: Any, source: str) -> AnyModel:
    """Raise UsageError for the first thing that is wrong. `source` begins that sentence, as in "a.json, rule 2"."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        separator = ": " if _subject_of(first) else " "
        raise UsageError(f"{source}{separator}{describe_error(first)}.") from None


def closest_name(name: str, names: list[str]) -> str | None:
    """Find the one of `names` that `name` is a misspelling of."""
    originals = {normalise_name(candidate): candidate for candidate in names}
    nearest = get_close_matches(normalise_name(name[:_MOST_COMPARED]), originals, n=1, cutoff=_LEAST_LIKENESS)
    return originals[nearest[0]] if nearest else None


def normalise_name(name: str) -> str:
    """Return a name without its case and its separators."""
    return re.sub(r"[\W_]", "", name.lower())
