"""Keeping a session at the address that its conversation has been going to."""

import re
from collections.abc import Iterable
from dataclasses import replace

from wakeline.config.addresses import configured_address, same_address, saved_address
from wakeline.config.config import Config
from wakeline.config.providers import PROVIDERS
from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.values import Settings
from wakeline.ledger.journal import Journal
from wakeline.providers.endpoint import address_for

_REQUEST = re.compile(r"(https?://.+?)/(?:chat/completions|responses|v1/messages|api/chat|models/[^/]+:\w+)")


def with_address(journal: Journal, config: Config, edited_from: Config | None) -> Settings:
    """Give the session's settings with the address that it must keep.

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
    if address and settings.provider in PROVIDERS:
        address = earlier_address(journal.records, settings.provider) or address
    return replace(settings, base_url=address)


def _edited_address(settings: Settings, before: Config, after: Config) -> str | None:
    name = settings.provider
    if after.unread_models or saved_address(name, after) in (None, saved_address(name, before)):
        return None
    was_following = same_address(settings.base_url, configured_address(name, before))
    return configured_address(name, after) if was_following else None


def earlier_address(records: Iterable[e.Record], provider: str) -> str | None:
    """Give the address at which the session last used this provider.

    Release 0.1.0 stored an address only if a flag gave it, so the requests are looked at too.
    """
    address = None
    for record in records:
        match record.event:
            case e.SettingsChanged(settings=settings) if settings.provider == provider and settings.base_url:
                address = settings.base_url
            case e.ModelRequested(model=model, url=url) if not record.thread and model.startswith(f"{provider}/"):
                if not address and (request := _REQUEST.fullmatch(url)):
                    address = request[1]
    return address
