"""A session's settings, from flags, the session itself, the environment and config, in that order."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from wakeline.config import environment
from wakeline.config.config import Config
from wakeline.config.models.addresses import parse_address, provider_of
from wakeline.config.models.names import choose_model, saved_model
from wakeline.config.models.skipped_settings import why_not_to_guess
from wakeline.core.values import Settings

# Each is a field of both Settings and config, and has a variable and a flag that are spelled like it.
SETTINGS = (
    *("agent", "approvals", "effort", "prompt_cache", "max_iterations", "max_tokens", "max_messages", "plan"),
    *("review", "review_max_rounds", "system_prompt", "files_keep", "sandbox", "executor"),
)
SWITCH_WORDS = dict.fromkeys(("on", "true", "yes", "1"), True) | dict.fromkeys(("off", "false", "no", "0"), False)


def parse_setting(name: str, text: str, source: str) -> Any:
    from wakeline.config.schema.fields import parse_field  # It needs pydantic, which quick commands do without.

    return parse_field(name, text, source)


def resolve_settings(flags: Mapping[str, Any], config: Config, remembered: Settings | None = None) -> Settings:
    """Work out a session's settings. The provider or the model is left empty when nothing names one."""
    provider = flags.get("provider")
    model = flags.get("model")
    base_url = flags.get("base_url")
    if remembered:
        settings = choose_model(remembered, provider, model, config, address=base_url or remembered.base_url)
    else:
        address = base_url or _address_from_environment()
        settings = _override_model(_defaults(config), provider, model, config, address=address)
    if provider or model or base_url:
        settings = replace(settings, model_named=True)
    return replace(settings, **{name: flags[name] for name in (*SETTINGS, "base_url") if flags.get(name) is not None})


def _address_from_environment() -> str | None:
    source = environment.name_in_use("BASE_URL")
    return parse_address(environment.variable("BASE_URL") or "", source) if source else None


def _defaults(config: Config) -> Settings:
    """Return the settings that the environment gives, or else config."""
    values = {name: getattr(config.fields, name) for name in SETTINGS}
    for name in SETTINGS:
        if source := environment.name_in_use(name.upper()):
            values[name] = parse_setting(name, environment.variable(name.upper()) or "", source)
    settings = with_default_model(Settings(**values), config)
    provider = environment.variable("PROVIDER")
    model = environment.variable("MODEL")
    return _override_model(settings, provider, model, config, address=_address_from_environment())


def with_default_model(settings: Settings, config: Config) -> Settings:
    """Add config's model to settings that have no provider, unless the model that is meant may be another."""
    default = saved_model(config)
    if why_not_to_guess(config) and not provider_of(default.provider, config).free:
        return settings
    return replace(
        settings,
        provider=default.provider,
        model=settings.model or default.model,
        base_url=settings.base_url or default.base_url,
    )


def _override_model(
    default: Settings, provider: str | None, model: str | None, config: Config, *, address: str | None
) -> Settings:
    """Replace the default's provider or model. `address` was given for this run, whichever provider is chosen."""
    chosen = choose_model(default, provider, model, config, address=address or default.base_url)
    named = choose_model(Settings(), provider, model, config, address=address or default.base_url)
    if named.base_url:  # The model's name has an address of its own.
        return chosen
    if named.provider and chosen.model != default.model and not address:
        return replace(chosen, base_url=None)  # The saved address is that of the saved model, not of its provider.
    return replace(chosen, base_url=address or chosen.base_url)
