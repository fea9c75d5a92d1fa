"""The fields of config.json that a settings screen offers, and reading what was typed into them."""

import os
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any

from wakeline.config.config import load_config, read_unchecked_field
from wakeline.config.formats.json_merge import deep_merge
from wakeline.config.models.addresses import parse_address
from wakeline.config.models.providers import PROVIDERS, canonical
from wakeline.config.schema.budgets import BUDGET_FIELDS, Budgets
from wakeline.config.schema.fields import ProviderEntry
from wakeline.config.settings_files.reader import check_settings
from wakeline.core.errors import UsageError
from wakeline.core.values import Json

_BUDGET_LABELS = {
    "turnSoftInputTokens": "Nudge at, tokens",
    "turnHardInputTokens": "Stop at, tokens",
    "maxAutoContinues": "Auto-continues",
    "compactAtInputTokens": "Compact at, tokens",
    "nativeTaskBudgetTokens": "Task budget, tokens",
    "turnCostUsd": "Stop at, dollars",
}


@dataclass(frozen=True, slots=True)
class Preference:
    section: str
    label: str
    place: tuple[str, ...]
    value: str  # never a key's
    hint: str  # what applies while it is empty

    @property
    def is_key(self) -> bool:
        return self.place[-1] == "apiKey"


def preferences() -> list[Preference]:
    """Those of the user's own file, which is the one that is saved to."""
    saved = load_config().fields
    model = saved.roles.orchestrator
    fields = [Preference("New sessions", "Model", ("roles", "orchestrator"), model, "the first that is found")]
    written = read_unchecked_field("providers")
    spellings = {canonical(name): name for name in written} if isinstance(written, dict) else {}
    for name in dict.fromkeys([*PROVIDERS, *saved.providers]):
        provider, place = PROVIDERS.get(name), ("providers", spellings.get(name, name))
        entry, title = saved.providers.get(name) or ProviderEntry(), provider.title if provider else name
        if not provider or not (provider.free or provider.signs_in):
            variables = provider.key_variables if provider and not entry.base_url else ()
            variable = next((each for each in variables if os.environ.get(each)), "")
            hint = "saved; type another, or - to remove it" if entry.api_key else "none"
            if variable:
                hint = f"{variable} is set, and wins"
            fields.append(Preference("Keys", title, (*place, "apiKey"), "", hint))
        if not provider or provider.default_address or name == "openai" or entry.base_url:
            usual = provider.default_address if provider and provider.free else "its own, or any compatible server's"
            fields.append(Preference("Addresses", title, (*place, "baseURL"), entry.base_url, usual or ""))
    budgets = saved.budgets.model_dump(exclude_unset=True)
    for name, usual_limit in zip(BUDGET_FIELDS, astuple(Budgets()), strict=True):
        value, hint = str(budgets.get(name, "")).removesuffix(".0"), f"{usual_limit:,}" if usual_limit else "off"
        fields.append(
            Preference("Budgets for one message (0 is off)", _BUDGET_LABELS[name], ("budgets", name), value, hint)
        )
    sections = list(dict.fromkeys(["New sessions", "Keys", *(each.section for each in fields)]))
    return sorted(fields, key=lambda each: sections.index(each.section))


def changes_from(typed: Mapping[Preference, str]) -> Json:
    """For `save_config`. Raises UsageError, naming the field."""
    changes: Json = {}
    for preference, text in typed.items():
        if text.strip() != preference.value:
            change: Any = _parsed(preference, text.strip())
            for name in reversed(preference.place):
                change = {name: change}
            changes = deep_merge(changes, change)
    return changes


def _parsed(preference: Preference, text: str) -> object:
    if text in ("", "-"):
        return None
    if preference.place[-1] == "baseURL":
        return parse_address(text, f"The address of {preference.label}")
    if preference.is_key and not (text.isascii() and text.isprintable() and " " not in text):
        raise UsageError(f"The key for {preference.label} has characters that no key has. Paste it again.")
    if preference.place[0] != "budgets":
        return text
    if (file := check_settings({"budgets": {preference.place[1]: text}})).problems:
        example = "2.50" if preference.place[1] == "turnCostUsd" else "500,000"
        raise UsageError(f"“{preference.label}” must be a number such as {example}, not {text!r}.")
    return file.values["budgets"][preference.place[1]]
