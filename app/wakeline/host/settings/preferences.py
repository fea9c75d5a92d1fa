"""The fields of config.json that a settings screen offers, and reading what was typed into them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from wakeline.config import environment
from wakeline.config.config import load_config, read_unchecked_field
from wakeline.config.formats.json_merge import deep_merge
from wakeline.config.models.addresses import parse_address, variable_address
from wakeline.config.models.providers import PROVIDERS, Provider, canonical
from wakeline.config.schema.budgets import BUDGET_FIELDS, Budgets
from wakeline.config.schema.fields import ConfigFields, ProviderEntry
from wakeline.config.settings_files.reader import check_settings
from wakeline.core.errors import UsageError
from wakeline.core.modes import APPROVALS, EFFORTS, PLAN_MODE
from wakeline.core.values import Json, Settings

SECTIONS = {
    "General": "New sessions start with these. A mode that you pick applies here too.",
    "Keys": "A key is sent only to the address that it is saved with.",
    "Addresses": "For a server of your own, or a proxy. An open session follows a change.",
    "Budgets": "Each is for one message, unless it says otherwise. 0 turns it off.",
}
SWITCH = {"off": "", "on": ""}
_SWITCHES = {
    "sandbox": "Commands are confined to the workspace, so they need not ask",
    "plan": PLAN_MODE,
    "review": "A second look at the changes, and your check, before a turn ends",
}
_BUDGETS = {
    "turnCostUsd": ("A message, dollars", "A request that could cost more than is left is shortened, or not sent"),
    "dailyCostUsd": ("A day, dollars", "The same for all sessions together, until midnight. /usage shows it"),
    "turnSoftInputTokens": ("Nudge at, tokens", "Past this much input, the model is told to wrap up"),
    "turnHardInputTokens": ("Stop at, tokens", "No request is sent that would pass this much input"),
    "maxAutoContinues": ("Auto-continues", "How often that count begins again while the plan is still open"),
    "compactAtInputTokens": ("Compact at, tokens", "A larger conversation is summarised"),
    "nativeTaskBudgetTokens": ("Task budget, tokens", "Anthropic's models are told of it, and pace themselves"),
}


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Preference:
    section: str  # one of SECTIONS
    label: str
    place: tuple[str, ...]  # the path to it in config.json
    value: str  # It is always empty for a key.
    hint: str = ""  # what applies while it is empty
    explanation: str = ""
    # If it has only these values, each is here with what it means. A slash command of its name then takes them too.
    choices: Mapping[str, str] | None = None
    caveat: str = ""  # what applies in place of the saved value

    @property
    def is_key(self) -> bool:
        return self.place[-1] == "apiKey"

    def explain(self, value: str) -> str:
        meaning = self.choices.get(value) if self.choices else ""
        return ". ".join(filter(None, [meaning or self.explanation, self.caveat]))


def preferences(session: Settings | None = None) -> list[Preference]:
    """Return the fields of the user's own file, which is the one that is saved to, section by section.

    The modes are among them if the settings of an open `session` are given.
    """
    saved = load_config().fields
    model = Preference(
        section="General",
        label="Model",
        place=("roles", "orchestrator"),
        value=saved.roles.orchestrator,
        hint="the first that is found",
        explanation="As PROVIDER/MODEL. /model switches an open session's",
        caveat=_variable_that_wins("model"),
    )
    modes = _mode_preferences(saved, session) if session else []
    return [model, *modes, *_provider_preferences(saved), *_budget_preferences(saved)]


def _mode_preferences(saved: ConfigFields, session: Settings) -> list[Preference]:
    return [
        _mode("approvals", "What runs without asking", APPROVALS, saved, session),
        *(_mode(name, explanation, SWITCH, saved, session) for name, explanation in _SWITCHES.items()),
        _mode("effort", "How hard the model reasons. More is slower, and costs more", EFFORTS, saved, session),
    ]


def _mode(
    name: str, explanation: str, choices: Mapping[str, str], saved: ConfigFields, session: Settings
) -> Preference:
    value = _as_choice(getattr(saved, name))
    in_session = _as_choice(getattr(session, name))
    return Preference(
        section="General",
        label=name.capitalize(),
        place=(name,),
        value=value,
        explanation=explanation,
        choices=choices,
        caveat=_variable_that_wins(name) or (f"This session has {in_session}" if in_session != value else ""),
    )


def _as_choice(value: bool | str | None) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return value or "default"


def _variable_that_wins(name: str) -> str:
    variable = environment.name_in_use(name.upper())
    return f"{variable} is set, and wins" if variable else ""


def _provider_preferences(saved: ConfigFields) -> list[Preference]:
    """Return the keys, and then the addresses. Each is saved under the provider's name as the user has spelt it."""
    written = read_unchecked_field("providers")
    spellings = {canonical(name): name for name in written} if isinstance(written, dict) else {}
    keys = []
    addresses = []
    for name in dict.fromkeys([*PROVIDERS, *saved.providers]):
        provider = PROVIDERS.get(name)
        entry = saved.providers.get(name) or ProviderEntry()
        label = provider.title if provider else name
        place = ("providers", spellings.get(name, name))
        if not provider or not (provider.free or provider.signs_in):
            hint = _key_hint(provider, entry)
            keys.append(Preference(section="Keys", label=label, place=(*place, "apiKey"), value="", hint=hint))
        variable = _address_variable(provider)
        if not provider or provider.default_address or provider.names_a_format or entry.base_url or variable:
            addresses.append(
                Preference(
                    section="Addresses",
                    label=label,
                    place=(*place, "baseURL"),
                    value=entry.base_url,
                    hint=_address_hint(provider),
                    explanation=f"{variable} is set, and wins" if variable else "",
                )
            )
    return keys + addresses


def _key_hint(provider: Provider | None, entry: ProviderEntry) -> str:
    if provider and not entry.base_url:
        for variable in provider.key_variables:
            if os.environ.get(variable):
                return f"{variable} is set, and wins"
    return "saved; type another, or - to remove it" if entry.api_key else "none"


def _address_variable(provider: Provider | None) -> str:
    """Name the variable that gives the provider's address, if one is set."""
    variables = provider.address_variables if provider else ()
    return next((variable for variable in variables if os.environ.get(variable, "").strip()), "")


def _address_hint(provider: Provider | None) -> str:
    try:
        if provider and (address := variable_address(provider)):
            return address
    except UsageError as error:
        return str(error)
    if provider and provider.free:
        return provider.default_address or ""
    return "its own, or any compatible server's"


def _budget_preferences(saved: ConfigFields) -> list[Preference]:
    limits = saved.budgets.model_dump(exclude_unset=True)
    defaults = {name: getattr(Budgets(), attribute) for name, attribute in BUDGET_FIELDS.items()}
    return [
        Preference(
            section="Budgets",
            label=label,
            place=("budgets", name),
            value=str(limits.get(name, "")).removesuffix(".0"),
            hint=f"{defaults[name]:,}" if defaults[name] else "off",
            explanation=explanation,
        )
        for name, (label, explanation) in _BUDGETS.items()
    ]


def changes_from(typed: Mapping[Preference, str]) -> Json:
    """Return the changes for `save_config`. Raise a UsageError that names the field if a value is not valid."""
    changes: Json = {}
    for preference, text in typed.items():
        if text.strip() != preference.value:
            change: Any = _parse(preference, text.strip())
            for name in reversed(preference.place):
                change = {name: change}
            changes = deep_merge(changes, change)
    return changes


def _parse(preference: Preference, text: str) -> object:
    if text in ("", "-") or (preference.choices and text == "default"):
        return None
    if preference.choices is SWITCH:
        return text == "on"
    if preference.place[-1] == "baseURL":
        return parse_address(text, f"The address of {preference.label}")
    if preference.is_key and not (text.isascii() and text.isprintable() and " " not in text):
        raise UsageError(f"The key for {preference.label} has characters that no key has. Paste it again.")
    if preference.place[0] == "budgets":
        return _parse_budget(preference, text)
    return text


def _parse_budget(preference: Preference, text: str) -> object:
    name = preference.place[-1]
    checked = check_settings({"budgets": {name: text}})
    if checked.problems:
        example = "2.50" if name.endswith("Usd") else "500,000"
        raise UsageError(f"“{preference.label}” must be a number such as {example}, not {text!r}.")
    return checked.values["budgets"][name]
