"""A session's settings, from flags, the session itself, the environment and config, in that order."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from wakeline.config import environment
from wakeline.config.config import Config
from wakeline.config.providers import PROVIDERS, canonical
from wakeline.config.schema import SETTINGS, SWITCH, TEXT
from wakeline.core.errors import UsageError
from wakeline.core.values import BUILT_IN_AGENTS, Settings

# With an address, `qwen/qwen3-8b` is a model's name; only these first parts still name a provider.
_ADDRESSED_ROUTES = ("azure", "azure_ai", "bedrock", "vertex_ai", "hosted_vllm", "litellm_proxy")
_FAMILIES = {"anthropic": r"claude-[^:]*", "openai": r"(gpt-(?!oss)|o\d)[^:]*", "gemini": r"gemini-[^:]*"}
SWITCH_WORDS = dict.fromkeys(("on", "true", "yes", "1"), True) | dict.fromkeys(("off", "false", "no", "0"), False)


def parse_setting(name: str, text: str, source: str) -> Any:
    kind = SETTINGS[name][1]
    if name == "agent":
        return text.lower() if text.lower() in BUILT_IN_AGENTS else text
    if kind is TEXT:
        return "" if (name, text) == ("executor", "off") else text
    value = int(text) if re.fullmatch(r"-?[0-9]{1,12}", text) else text.lower()
    if kind is SWITCH and text.lower() in SWITCH_WORDS:
        return SWITCH_WORDS[text.lower()]
    if not kind.accepts(value):
        raise UsageError(f"{source} must be {kind.described}, not {text!r}.")
    return value


def parse_address(text: str, source: str) -> str:
    address = (text if "://" in text else f"http://{text}").strip().rstrip("/")
    try:
        parts = urlsplit(address)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in address
    except ValueError:
        valid = False
    if not valid:
        raise UsageError(f"{source} must be an address such as http://127.0.0.1:1234/v1, not {text!r}.")
    if parts.password:
        raise UsageError(f"{source} holds a password, which sessions would store. Give it as a header in config.json.")
    return address.removesuffix("/chat/completions")


def resolve_settings(flags: Mapping[str, Any], config: Config, remembered: Settings | None = None) -> Settings:
    """The provider or model is left empty when nothing names one."""
    settings = remembered or _defaults(config)
    address = flags.get("base_url") or settings.base_url
    settings = choose_model(settings, flags.get("provider"), flags.get("model"), config, address)
    if not remembered:
        settings = replace(settings, base_url=address)
    if any(flags.get(name) for name in ("provider", "model", "base_url")):
        settings = replace(settings, model_named=True)
    return replace(settings, **{name: flags[name] for name in (*SETTINGS, "base_url") if flags.get(name) is not None})


def _defaults(config: Config) -> Settings:
    values = {name: config.values[key] for name, (key, _) in SETTINGS.items() if key in config.values}
    for name in SETTINGS:
        if source := environment.spelling(name.upper()):
            values[name] = parse_setting(name, environment.variable(name.upper()) or "", source)
    source = environment.spelling("BASE_URL")
    address = parse_address(environment.variable("BASE_URL") or "", source) if source else None
    settings = choose_model(Settings(**values), None, config.values.get("roles", {}).get("orchestrator"), config)
    settings = choose_model(settings, environment.variable("PROVIDER"), environment.variable("MODEL"), config, address)
    return replace(settings, base_url=address)


def choose_model(
    settings: Settings, provider: str | None, model: str | None, config: Config, address: str | None = None
) -> Settings:
    """Change the provider, the model or both. Another provider keeps neither the model nor the address."""
    if model and not provider:
        provider, model = _split(model, config, address)
    elif provider and model and canonical(provider) not in ("openrouter", "openai", "lmstudio"):
        model = model.removeprefix(f"{provider}/")  # those three serve models whose own names begin like that
    if provider and canonical(provider) != settings.provider:
        settings = replace(settings, provider=canonical(provider), model="", base_url=None)
    return replace(settings, model=model or settings.model)


def _split(model: str, config: Config, address: str | None) -> tuple[str | None, str]:
    first, slash, rest = model.partition("/")
    named = canonical(first) in (*PROVIDERS, *config.providers, *_ADDRESSED_ROUTES)
    if named or (slash and not address and re.fullmatch(r"\w+", first)):
        return first, rest
    families = () if address else _FAMILIES.items()
    return next((provider for provider, pattern in families if re.fullmatch(pattern, model)), None), model
