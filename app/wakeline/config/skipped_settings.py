"""Settings that are not in use may have said where work goes, and then no other place is chosen for it."""

from wakeline.config.addresses import provider_of, saved_address
from wakeline.config.config import Config
from wakeline.config.model_names import saved_model
from wakeline.core.errors import UsageError

_UNTRUSTED = ".wakeline/config.json names a server for this folder's work, but is not trusted. Give --trust"


def why_not_to_guess(config: Config) -> str:
    """Say why no hosted model may be used unless the user names it now. Empty if one may."""
    if reason := _reason(config, provider=None):
        return f"No model is chosen for you, as {reason}, or name a model with --model or /model."
    return ""


def why_address_is_unknown(provider: str, config: Config) -> str:
    """Say why this provider's usual address may not be the one that is meant. Empty if it is."""
    if reason := _reason(config, provider):
        return f"The address of {provider} is not known, as {reason}, or give the address with --base-url."
    return ""


def _reason(config: Config, provider: str | None) -> str:
    skipped = config.if_trusted
    if unread := config.unread_models or (skipped and skipped.unread_models):
        return f"settings that may name one cannot be read ({unread[0].rstrip('.')}). Mend them"
    if not skipped:
        return ""
    try:
        wanted, used = _own_servers(skipped, provider), _own_servers(config, provider)
    except UsageError:
        return _UNTRUSTED
    return _UNTRUSTED if wanted - used else ""


def _own_servers(config: Config, provider: str | None) -> set[tuple[str, str | None]]:
    """Give the servers that this config may send a conversation to, other than hosted providers' usual ones."""
    default = saved_model(config)
    provider = provider or default.provider
    servers: set[tuple[str, str | None]] = set()
    if default.base_url and provider == default.provider:
        return {(provider, default.base_url)}
    if default.model and not provider:  # A bare name such as qwen3:8b is a local model's.
        servers.add(("ollama", None))
    for name in [provider] if provider else config.fields.providers:
        address = saved_address(name, config)
        if address or provider_of(name, config).free:
            servers.add((name, address))
    return servers
