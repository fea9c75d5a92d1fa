"""Where a replay goes. Today's settings decide that, and never the address in the record."""

from contextlib import suppress
from dataclasses import replace

from wakeline.config.config import Config
from wakeline.config.models.names import choose_model
from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.values import ModelChoice, Settings
from wakeline.host.session.destination import at_earlier_address, settings_for_model
from wakeline.ledger.journal import Journal
from wakeline.providers.discovery import complete_choice
from wakeline.providers.endpoint import address_for
from wakeline.providers.roles import choice_of, role_models


async def model_for(name: str, request: e.ModelRequested, journal: Journal, config: Config) -> ModelChoice:
    """Return the model of that name, read as /model reads it. With no name, return the one that the request had."""
    if not name or name == request.model:
        return _same_model(request, journal, config)
    settings, _ = await complete_choice(await settings_for_model(name, journal, config), config)
    return choice_of(settings, config)


def went_to(request: e.ModelRequested, choice: ModelChoice) -> bool:
    """Tell whether the request went to this model's provider, at this address."""
    if request.model.partition("/")[0] != choice.provider:
        return False
    return not choice.base_url or request.url.startswith(f"{choice.base_url.rstrip('/').removesuffix('/v1')}/")


def _same_model(request: e.ModelRequested, journal: Journal, config: Config) -> ModelChoice:
    provider, _, model = request.model.partition("/")
    session = journal.state.settings
    bare = Settings(provider, model)
    sessions_own = replace(session, model=model) if provider == session.provider else at_earlier_address(bare, journal)
    of_roles = [choose_model(Settings(), None, role.name, config) for role in role_models(config)]
    for settings in (sessions_own, *of_roles, bare):
        with suppress(UsageError):
            choice = ModelChoice(settings.provider, model, address_for(settings, config))
            if went_to(request, choice):
                return choice
    if request.model == session.model_name:  # The user has moved the session itself to another address.
        return choice_of(session, config)
    raise UsageError(
        f"That request went to {request.url}, where today's settings do not lead. "
        f"Name the model with its address, as in {request.model}@http://HOST/v1."
    )
