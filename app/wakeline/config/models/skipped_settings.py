"""Settings that are not in use may have said where work goes, and then no other place is chosen for it."""

from typing import NamedTuple

from wakeline.config.config import Config
from wakeline.config.models.addresses import provider_of, saved_address
from wakeline.config.models.names import saved_model
from wakeline.core.errors import UsageError

_UNTRUSTED = ".wakeline/config.json names a server for this folder's work, but is not trusted. Give --trust"


def why_not_to_guess(config: Config) -> str:
    """Say why no hosted model may be used unless the user names it now. Return "" if one may."""
    if reason := _reason(config, provider=None):
        return f"No model is chosen for you, as {reason}, or name a model with --model or /model."
    return ""


def why_address_is_unknown(provider: str, config: Config) -> str:
    """Say why this provider's usual address may not be the one that is meant. Return "" if it is."""
    if reason := _reason(config, provider):
        return f"The address of {provider} is not known, as {reason}, or give the address with --base-url."
    return ""


class _Server(NamedTuple):
    provider: str
    address: str | None


def _reason(config: Config, provider: str | None) -> str:
    """Say which settings that are not in use may name a server, for this provider or for any. Return "" if none do."""
    if_trusted = config.if_trusted
    unread = config.unread_models
    if not unread and if_trusted:
        unread = if_trusted.unread_models
    if unread:
        return f"settings that may name one cannot be read ({unread[0].rstrip('.')}). Mend them"
    if not if_trusted:
        return ""
    try:
        skipped_servers = _own_servers(if_trusted, provider) - _own_servers(config, provider)
    except UsageError:
        return _UNTRUSTED
    return _UNTRUSTED if skipped_servers else ""


def _own_servers(config: Config, provider: str | None) -> set[_Server]:
    """Return the servers that this config may send a conversation to, other than hosted providers' usual ones."""
    default = saved_model(config)
    provider = provider or default.provider
    if default.base_url and provider == default.provider:
        return {_Server(provider, default.base_url)}
    servers = set()
    if default.model and not provider:  # A bare name such as qwen3:8b is a local model's.
        servers.add(_Server("ollama", None))
    names = [provider] if provider else list(config.fields.providers)
    for name in names:
        address = saved_address(name, config)
        if address or provider_of(name, config).free:
            servers.add(_Server(name, address))
    return servers
