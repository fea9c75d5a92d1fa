"""A session's settings, from flags, the session itself, the environment and config, in that order."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from wakeline.config import environment
from wakeline.config.addresses import parse_address, provider_of
from wakeline.config.config import Config
from wakeline.config.model_names import choose_model, saved_model
from wakeline.config.skipped_settings import why_not_to_guess
from wakeline.core.values import Settings

# Each is a field of both Settings and config, and has a variable and a flag that are spelled like it.
SETTINGS = (
    *("agent", "approvals", "effort", "prompt_cache", "max_iterations", "max_tokens", "max_messages", "plan"),
    *("review", "review_max_rounds", "system_prompt", "files_keep", "sandbox", "executor"),
)
SWITCH_WORDS = dict.fromkeys(("on", "true", "yes", "1"), True) | dict.fromkeys(("off", "false", "no", "0"), False)


def parse_setting(name: str, text: str, source: str) -> Any:
    from wakeline.config.fields import parse_field  # It needs pydantic, which quick commands do without.

    return parse_field(name, text, source)


def resolve_settings(flags: Mapping[str, Any], config: Config, remembered: Settings | None = None) -> Settings:
    """The provider or model is left empty when nothing names one."""
    named = {name: flags.get(name) for name in ("provider", "model", "base_url")}
    if remembered:
        address = named["base_url"] or remembered.base_url
        settings = choose_model(remembered, named["provider"], named["model"], config, address)
    else:
        address = named["base_url"] or _address_from_environment()
        settings = _in_place_of_default(_defaults(config), named["provider"], named["model"], config, address)
    if any(named.values()):
        settings = replace(settings, model_named=True)
    return replace(settings, **{name: flags[name] for name in (*SETTINGS, "base_url") if flags.get(name) is not None})


def _address_from_environment() -> str | None:
    source = environment.spelling("BASE_URL")
    return parse_address(environment.variable("BASE_URL") or "", source) if source else None


def _defaults(config: Config) -> Settings:
    values = {name: getattr(config.fields, name) for name in SETTINGS}
    for name in SETTINGS:
        if source := environment.spelling(name.upper()):
            values[name] = parse_setting(name, environment.variable(name.upper()) or "", source)
    settings = with_default_model(Settings(**values), config)
    provider, model = environment.variable("PROVIDER"), environment.variable("MODEL")
    return _in_place_of_default(settings, provider, model, config, _address_from_environment())


def with_default_model(settings: Settings, config: Config) -> Settings:
    """Give config's model to settings that have no provider, unless the model that is meant may be another."""
    default = saved_model(config)
    if why_not_to_guess(config) and not provider_of(default.provider, config).free:
        return settings
    model, address = settings.model or default.model, settings.base_url or default.base_url
    return replace(settings, provider=default.provider, model=model, base_url=address)


def _in_place_of_default(
    default: Settings, provider: str | None, model: str | None, config: Config, address: str | None
) -> Settings:
    """`address` is the one that the user gave for this run, whichever provider is chosen."""
    chosen = choose_model(default, provider, model, config, address or default.base_url)
    without_default = choose_model(Settings(), provider, model, config, address or default.base_url)
    if without_default.base_url:
        return chosen
    if without_default.provider and chosen.model != default.model and not address:
        return replace(chosen, base_url=None)  # The saved address is that of the saved model, not of its provider.
    return replace(chosen, base_url=address or chosen.base_url)
