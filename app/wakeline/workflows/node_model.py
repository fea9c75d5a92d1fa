"""Which model a node gets."""

from dataclasses import replace

from wakeline.config.providers import canonical
from wakeline.config.settings import choose_model
from wakeline.core.values import Settings
from wakeline.engine.runtime import Runtime


def settings_for(runtime: Runtime, provider: str, model: str) -> Settings:
    """The one that the user named; else the one that the node does; else the session's, which may be still unchosen."""
    own = runtime.journal.state.settings
    if own.model_named:
        return own
    if provider and canonical(provider) != own.provider:
        return choose_model(own, provider, model or None, runtime.config)
    return replace(own, model=model or own.model)
