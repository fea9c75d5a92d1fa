"""Reading one config.json: what can be used of it, and what could not be read."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from wakeline.config.formats.json_files import read_object
from wakeline.config.formats.jsonc import children_of
from wakeline.config.models.providers import canonical
from wakeline.config.network.allowed_hosts import read_entry
from wakeline.config.schema.fields import BudgetFields, ConfigFields, ProviderEntry, Roles
from wakeline.config.schema.hooks import Hooks
from wakeline.config.schema.validation import Model, Place, closest_name, describe_error, dotted, normalise_name
from wakeline.config.settings_files.problems import Problem
from wakeline.core.errors import UsageError
from wakeline.core.values import Json

_MOST_PROBLEMS = 200
_MOST_VALUES = 10_000
# A brace in the wrong place moves these out of the object that they belong in.
_PARENTS = {
    name: parent
    for parent, model in (("budgets", BudgetFields), ("hooks", Hooks), ("roles", Roles))
    for name in model.names()
}
_NO_FIELD = ("",)  # the place of a problem that only warns
_MONEY_AND_DESTINATION = ("budgets", "providers", "roles")  # A near miss of these counts, whatever its value.
# These are spelt much like a guard, but are words in their own right.
_OTHER_WORDS = ("preview", "previews", "view", "reviewer", "plain", "play")
_USE_THE_COST_CAP = 'Use "budgets": {"turnCostUsd": DOLLARS}.'
# What people write for a guard, having used other assistants, and what to use here.
_ADVICE_BY_FOREIGN_NAME = {
    normalise_name(name): advice
    for names, advice in (
        (
            ("permissions", "permission", "rules", "deny", "disallowedTools", "excludeTools"),
            "To forbid calls, put rules in a file in ~/.wakeline/rules/ or the workspace's .wakeline/rules/.",
        ),
        (
            ("approval_policy", "approvalMode", "permissionMode", "defaultMode"),
            'Use "approvals", which is strict, ask, edits or auto.',
        ),
        (("sandbox_mode", "sandbox_workspace_write"), 'Use "sandbox": true, and "plan": true to have nothing changed.'),
        (
            ("blacklist", "blocklist", "denylist", "ignorePatterns"),
            "Use /blacklist PATH in a session, or a rule in ~/.wakeline/rules/ for all sessions.",
        ),
        (("maxTurns", "maxSessionTurns", "maxSteps"), 'Use "maxIterations".'),
        (("maxBudgetUsd", "maxCost", "maxCostUsd", "costLimit"), _USE_THE_COST_CAP),
    )
    for name in names
}


@dataclass(frozen=True, slots=True)
class ConfigFile:
    values: Json  # the known fields that are right, as the models write them
    problems: tuple[Problem, ...] = ()
    broken_hooks: str = ""


def read_config_file(path: Path) -> ConfigFile:
    try:
        return check_settings(read_object(path), f"{path}: ")
    except UsageError as error:
        return ConfigFile({}, (Problem((), f"{error} Its settings are not used."),))


def check_settings(data: Json, prefix: str = "") -> ConfigFile:
    """Leave out each field that is wrong, and describe it in a sentence that begins with `prefix`."""
    if _has_too_many_values(data):
        raise UsageError(f"{prefix}its settings hold over {_MOST_VALUES:,} values.")
    fields, invalid = _validate_what_is_right(data, prefix)
    in_hooks = [problem for problem in invalid if problem.place == ("hooks",)]
    problems = [problem for problem in invalid if problem not in in_hooks]
    problems += _misspellings(fields, prefix)
    problems += _wrong_hosts(fields)
    return ConfigFile(
        values=_known_values(fields),
        problems=tuple(Problem(_with_canonical_provider(problem.place), prefix + problem.text) for problem in problems),
        broken_hooks=prefix + in_hooks[0].text if in_hooks else "",
    )


def _has_too_many_values(data: Json) -> bool:
    values = [data[name] for name in ConfigFields.names() if name in data]
    for value in values:  # The list grows as it is read.
        values += children_of(value)
        if len(values) > _MOST_VALUES:
            return True
    return False


def _known_values(fields: ConfigFields) -> Json:
    """Return the values that the file sets, without unknown fields. Other programs' roles stay, for an import."""
    values = fields.model_dump(exclude_unset=True)
    for place, owner in _unknown_fields(fields, ()):
        if not isinstance(owner, Roles) or _intended_place(place, owner):
            _remove(values, place)
    return values


def _remove(data: Any, place: Place) -> None:
    for name in place[:-1]:
        data = data[name]
    data.pop(place[-1], None)


def _with_canonical_provider(place: Place) -> Place:
    if place[0] == "providers" and len(place) > 1:
        return "providers", canonical(str(place[1])), *place[2:]
    return place


def _wrong_hosts(fields: ConfigFields) -> Iterator[Problem]:
    for text in fields.sandbox_hosts:
        try:
            read_entry(text)
        except ValueError as error:
            yield Problem(("sandboxHosts",), f"sandboxHosts: {error}.")


def _misspellings(fields: ConfigFields, prefix: str) -> Iterator[Problem]:
    unknown = list(_unknown_fields(fields, ()))
    if len(unknown) > _MOST_PROBLEMS:
        raise UsageError(f"{prefix}over {_MOST_PROBLEMS} fields are not settings.")
    for place, owner in unknown:
        if problem := _judge_unknown_field(place, owner):
            yield problem


def _judge_unknown_field(place: Place, owner: Model) -> Problem | None:
    """Return a problem with the field that an unknown one leaves in doubt, or None if the unknown one is harmless."""
    name = str(place[-1])
    value = (owner.model_extra or {})[name]
    advice = _ADVICE_BY_FOREIGN_NAME.get(normalise_name(name))
    if advice and isinstance(owner, ConfigFields):
        in_doubt = ("budgets", "turnCostUsd") if advice == _USE_THE_COST_CAP else _NO_FIELD
        return Problem(in_doubt, f"{dotted(place)} is not a setting here, and has no effect. {advice}")
    if intended := _intended_place(place, owner):
        return _judge_near_miss(place, intended, value)
    if isinstance(owner, BudgetFields):
        may_be_a_limit = any(character.isdigit() for character in str(value))
        text = f"{dotted(place)} is none of: {', '.join(owner.names())}."
        return Problem(place if may_be_a_limit else _NO_FIELD, text)
    return None


def _judge_near_miss(place: Place, intended: Place, value: Any) -> Problem | None:
    """Return the problem with a field that seems to be the `intended` one, misplaced or misspelt."""
    intended_parent = intended[:-1]
    if intended_parent != place[:-1]:
        where = f"inside {dotted(intended_parent)}" if intended_parent else "at the top of the file"
        return Problem(intended, f"{dotted(place)} belongs {where}.")
    suggestion = f"{dotted(place)} is not a setting. Did you mean {intended[-1]}?"
    if intended_parent or intended[0] in _MONEY_AND_DESTINATION or _fits(str(intended[0]), value):
        return Problem(intended, suggestion)
    # Both the name and the value are wrong for that field, so this is probably another program's.
    return Problem(_NO_FIELD, suggestion) if value else None


def _fits(name: str, value: Any) -> bool:
    try:
        ConfigFields.model_validate({name: value})
    except ValidationError:
        return False
    return True


def _validate_what_is_right(data: Json, prefix: str) -> tuple[ConfigFields, list[Problem]]:
    """Return the fields that are valid, and a problem for each that had to be left out."""
    try:
        return ConfigFields.model_validate(data), []
    except ValidationError as error:
        if error.error_count() > _MOST_PROBLEMS:
            raise UsageError(f"{prefix}over {_MOST_PROBLEMS} fields are wrong.") from None
        problems = [
            Problem(_place_to_leave_out(details["loc"]), f"{describe_error(details)}.") for details in error.errors()
        ]
    valid = deepcopy(data)
    for problem in problems:
        _remove(valid, problem.place)
    return ConfigFields.model_validate(valid), problems


def _place_to_leave_out(place: Place) -> Place:
    """Return what to leave out for an error at this place. A list is left out whole, and so are the hooks."""
    if place[0] == "hooks":
        return ("hooks",)
    for depth, step in enumerate(place):
        if isinstance(step, int):
            return place[:depth]
    return place


def _unknown_fields(model: Model, place: Place) -> Iterator[tuple[Place, Model]]:
    """Yield the place of each field that the models do not know, with the object that holds it."""
    for name in model.model_extra or ():
        yield (*place, name), model
    for attribute, name in zip(type(model).model_fields, model.names(), strict=True):
        value = getattr(model, attribute)
        if isinstance(value, Model):
            yield from _unknown_fields(value, (*place, name))
        elif isinstance(value, dict):
            for key, entry in value.items():
                if isinstance(entry, Model):
                    yield from _unknown_fields(entry, (*place, name, key))


def _intended_place(place: Place, owner: Model) -> Place | None:
    """Find the field that an unknown one was probably meant to be. Return None if it resembles none."""
    name = str(place[-1])
    if name.lower() in _OTHER_WORDS:
        return None
    if near := closest_name(name, owner.names()):
        return (*place[:-1], near)
    if isinstance(owner, ProviderEntry) and str((owner.model_extra or {})[name]).startswith(("http://", "https://")):
        return (*place[:-1], "baseURL")
    if name in _PARENTS:
        return _PARENTS[name], name
    if name in ConfigFields.names() and not (isinstance(owner, Roles) and _names_a_model(owner, name)):
        return (name,)
    return None


def _names_a_model(roles: Roles, name: str) -> bool:
    """Tell whether a role's value is a model. Other programs have roles of their own, such as "review"."""
    return "/" in str((roles.model_extra or {})[name])
