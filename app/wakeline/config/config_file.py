"""Reading one config.json: what can be used of it, and what could not be read."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from wakeline.config.allowed_hosts import read_entry
from wakeline.config.config import Problem
from wakeline.config.fields import BudgetFields, ConfigFields, ProviderEntry, Roles
from wakeline.config.files import read_object
from wakeline.config.hooks import Hooks
from wakeline.config.providers import canonical
from wakeline.config.validation import Model, Place, dotted, letters_of, meant_by, worded
from wakeline.core.errors import UsageError
from wakeline.core.values import Json

_MOST_FAULTS = 200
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
_OTHERS_GUARDS = {
    letters_of(name): advice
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
        return checked(read_object(path), f"{path}: ")
    except UsageError as error:
        return ConfigFile({}, (Problem((), f"{error} Its settings are not used."),))


def checked(given: Json, prefix: str = "") -> ConfigFile:
    """Leave out each field that is wrong, and name it. `prefix` begins each of those sentences."""
    if _has_too_many_values(given):
        raise UsageError(f"{prefix}its settings hold over {_MOST_VALUES:,} values.")
    fields, faults = _without_faults(given, prefix)
    found = [(place, text) for place, text in faults if place != ("hooks",)]
    found += [*_misspellings(fields, prefix), *_wrong_hosts(fields)]
    return ConfigFile(
        values=_known_values(fields),
        problems=tuple(Problem(_by_canonical_provider(place), prefix + text) for place, text in found),
        broken_hooks=next((prefix + text for place, text in faults if place == ("hooks",)), ""),
    )


def _has_too_many_values(given: Json) -> bool:
    values = [given[name] for name in ConfigFields.names() if name in given]
    for value in values:  # The list grows as it is read.
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > _MOST_VALUES:
            return True
    return False


def _known_values(fields: ConfigFields) -> Json:
    """Other programs' roles are kept, for an import."""
    values = fields.model_dump(exclude_unset=True)
    for place, owner in _unknown_fields(fields, ()):
        if not isinstance(owner, Roles) or _meant(place, owner):
            _remove(values, place)
    return values


def _remove(data: Any, place: Place) -> None:
    for name in place[:-1]:
        data = data[name]
    data.pop(place[-1], None)


def _by_canonical_provider(place: Place) -> Place:
    if place[0] == "providers" and len(place) > 1:
        return "providers", canonical(str(place[1])), *place[2:]
    return place


def _wrong_hosts(fields: ConfigFields) -> Iterator[tuple[Place, str]]:
    for text in fields.sandbox_hosts:
        try:
            read_entry(text)
        except ValueError as error:
            yield ("sandboxHosts",), f"sandboxHosts: {error}."


def _misspellings(fields: ConfigFields, prefix: str) -> Iterator[tuple[Place, str]]:
    unknown = list(_unknown_fields(fields, ()))
    if len(unknown) > _MOST_FAULTS:
        raise UsageError(f"{prefix}over {_MOST_FAULTS} fields are not settings.")
    for place, owner in unknown:
        if fault := _fault_of_unknown(place, owner):
            yield fault


def _fault_of_unknown(place: Place, owner: Model) -> tuple[Place, str] | None:
    """Give the field that an unknown one leaves in doubt, and a sentence. None if it is harmless."""
    name, shown = str(place[-1]), dotted(place)
    value = (owner.model_extra or {})[name]
    if isinstance(owner, ConfigFields) and (advice := _OTHERS_GUARDS.get(letters_of(name))):
        in_doubt = ("budgets", "turnCostUsd") if advice == _USE_THE_COST_CAP else _NO_FIELD
        return in_doubt, f"{shown} is not a setting here, and has no effect. {advice}"
    meant = _meant(place, owner)
    if not meant:
        if not isinstance(owner, BudgetFields):
            return None
        may_be_a_limit = any(character.isdigit() for character in str(value))
        return place if may_be_a_limit else _NO_FIELD, f"{shown} is none of: {', '.join(owner.names())}."
    if meant[:-1] != place[:-1]:
        where = f"inside {dotted(meant[:-1])}" if meant[:-1] else "at the top of the file"
        return meant, f"{shown} belongs {where}."
    suggestion = f"{shown} is not a setting. Did you mean {meant[-1]}?"
    if meant[0] in _MONEY_AND_DESTINATION or len(meant) > 1 or _fits(str(meant[0]), value):
        return meant, suggestion
    # Both the name and the value are wrong for that field, so this is probably another program's.
    return (_NO_FIELD, suggestion) if value else None


def _fits(name: str, value: Any) -> bool:
    try:
        ConfigFields.model_validate({name: value})
    except ValidationError:
        return False
    return True


def _without_faults(given: Json, prefix: str) -> tuple[ConfigFields, list[tuple[Place, str]]]:
    try:
        return ConfigFields.model_validate(given), []
    except ValidationError as error:
        if error.error_count() > _MOST_FAULTS:
            raise UsageError(f"{prefix}over {_MOST_FAULTS} fields are wrong.") from None
        faults = [(_to_leave_out(each["loc"]), f"{worded(each)}.") for each in error.errors()]
    rest = deepcopy(given)
    for place, _ in faults:
        _remove(rest, place)
    return ConfigFields.model_validate(rest), faults


def _to_leave_out(place: Place) -> Place:
    """A list is left out whole, and so are the hooks."""
    if place[0] == "hooks":
        return place[:1]
    return place[: next((at for at, step in enumerate(place) if isinstance(step, int)), None)]


def _unknown_fields(model: Model, place: Place) -> Iterator[tuple[Place, Model]]:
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


def _meant(place: Place, owner: Model) -> Place | None:
    """Find the field that an unknown one was probably meant to be. Any other is harmless."""
    name = str(place[-1])
    if name.lower() in _OTHER_WORDS:
        return None
    if near := meant_by(name, owner.names()):
        return (*place[:-1], near)
    if isinstance(owner, ProviderEntry) and str((owner.model_extra or {})[name]).startswith(("http://", "https://")):
        return (*place[:-1], "baseURL")
    if name in _PARENTS:
        return _PARENTS[name], name
    if name in ConfigFields.names() and not (isinstance(owner, Roles) and _names_a_model(owner, name)):
        return (name,)
    return None


def _names_a_model(roles: Roles, name: str) -> bool:
    """Other programs have roles of their own, such as "review"."""
    return "/" in str((roles.model_extra or {})[name])
