"""Keeping a session at the address that its conversation has been going to."""

import re
from dataclasses import replace
from urllib.parse import urlsplit

from wakeline.config.config import Config
from wakeline.config.models.addresses import configured_address, same_address, saved_address
from wakeline.config.models.names import choose_model
from wakeline.config.models.providers import PROVIDERS
from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.values import Settings
from wakeline.host.models.availability import is_on_own_server
from wakeline.ledger.journal import Journal
from wakeline.providers.endpoint import address_for

_REQUEST = re.compile(r"(https?://.+?)/(?:chat/completions|responses|v1/messages|api/chat|models/[^/]+:\w+)")


def with_address(journal: Journal, config: Config, edited_from: Config | None) -> Settings:
    """Return the session's settings with the address that it must keep.

    `edited_from` is the config that was in use until now, if the user may have edited it since. An address that they
    change while the session is open applies to it.
    """
    settings = journal.state.settings
    if not settings.provider:
        return settings
    try:
        if settings.base_url:
            edited = edited_from and _edited_address(settings, edited_from, config)
            return replace(settings, base_url=edited or settings.base_url)
        address = address_for(settings, config)
    except UsageError:  # Whatever needs the model reports this.
        return settings
    if not address:  # There is none to keep, and looking through the ledger would be repeated for each message.
        return settings
    return replace(settings, base_url=at_earlier_address(settings, journal).base_url or address)


def _edited_address(settings: Settings, before: Config, after: Config) -> str | None:
    """Return the provider's new address, if the user has changed it in config and the session used the old one."""
    name = settings.provider
    if after.unread_models or saved_address(name, after) in (None, saved_address(name, before)):
        return None
    was_following = same_address(settings.base_url, configured_address(name, before))
    return configured_address(name, after) if was_following else None


async def settings_for_model(name: str, journal: Journal, config: Config) -> Settings:
    """Return the session's settings with the model that the user has typed the name of."""
    settings = journal.state.settings
    wanted = choose_model(settings, provider=None, model=name, config=config, address=settings.base_url)
    if wanted.provider == settings.provider or wanted.base_url:
        return wanted
    if await is_on_own_server(name, settings, config):
        return replace(settings, model=name)
    return at_earlier_address(wanted, journal)


def at_earlier_address(wanted: Settings, journal: Journal) -> Settings:
    """Fill in the address at which the session last used that provider, unless the settings name one."""
    if wanted.base_url or not wanted.provider:
        return wanted
    stored = None
    requested = None
    fallbacks = set()  # Their requests went where config said, and not where the session was put.
    for record in journal.records:
        match record.event:
            case e.SettingsChanged(settings=settings) if settings.provider == wanted.provider:
                stored = settings.base_url or stored
            case e.ModelFellBack(fallback=fallback):
                fallbacks.add(fallback.name)
            case e.ModelRequested(model=model, url=url) if (
                model.startswith(f"{wanted.provider}/") and not record.thread and model not in fallbacks
            ):
                requested = url
    return replace(wanted, base_url=stored or _address_in(requested, wanted.provider))


def _address_in(url: str | None, name: str) -> str | None:
    """Return the address within a request's URL. Release 0.1.0 stored an address itself only if a flag gave it."""
    request = _REQUEST.fullmatch(url or "")
    if not url or not request or name not in PROVIDERS:
        return None
    usual = PROVIDERS[name].usual_address
    return usual if usual and urlsplit(usual).netloc == urlsplit(url).netloc else request[1]
