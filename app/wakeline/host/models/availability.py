"""Which models can be used here, and whether one answers."""

import asyncio
import time
from dataclasses import dataclass
from importlib.util import find_spec

from wakeline.config.config import Config
from wakeline.config.models.providers import PROVIDERS, how_to_embed
from wakeline.config.secrets.known_secrets import secrets_of
from wakeline.core.errors import UsageError
from wakeline.core.values import Settings
from wakeline.providers.client import ModelWorker
from wakeline.providers.endpoint import endpoint_for
from wakeline.providers.profile import find_profile
from wakeline.providers.protocol import Complete, Completion, ModelError
from wakeline.providers.servers import chat_models


@dataclass(frozen=True, slots=True)
class ProviderModels:
    provider: str
    models: tuple[str, ...]
    problem: str | None  # Why there are none.


async def survey(settings: Settings, config: Config) -> list[ProviderModels]:
    """Every provider. The one in `settings` is asked at the address given there."""
    names = dict.fromkeys(filter(None, [*PROVIDERS, *config.fields.providers, settings.provider]))
    choices = [settings if name == settings.provider else Settings(name) for name in names]
    return list(await asyncio.gather(*(available(choice, config) for choice in choices)))


async def available(settings: Settings, config: Config) -> ProviderModels:
    """A provider's models, or why it has none."""
    try:
        endpoint = endpoint_for(settings, config)
    except UsageError as error:
        return ProviderModels(settings.provider, (), str(error))
    models: list[str] | None = None
    if endpoint.provider.name == "local":
        models = [endpoint.model] if find_spec("mistralrs") else None
        problem = f"not installed; {how_to_embed()}"
    elif endpoint.sign_in:
        models, problem = (
            None if endpoint.lacks_key else [endpoint.model],
            "not signed in; run `wakeline login chatgpt`",
        )
    elif endpoint.lacks_key:
        problem = endpoint.credentials.how_to_pair or f"no key; set {endpoint.credentials.key_source}"
    elif endpoint.provider.name not in PROVIDERS:
        problem = "its models cannot be listed"
    elif (models := await chat_models(endpoint)) is None:
        check = "is it running?" if endpoint.provider.free else "check the network and the key"
        if endpoint.credentials.how_to_pair and not endpoint.provider.free:
            check = f"is it running, and does it need a key? {endpoint.how_to_authenticate}"
        problem = f"no list of models from {endpoint.address or endpoint.title}; {check}"
    else:
        problem = "no models" + (f"; run `ollama pull {endpoint.model}`" if endpoint.provider.name == "ollama" else "")
    return ProviderModels(settings.provider, tuple(models or ()), None if models else problem)


async def is_on_own_server(name: str, settings: Settings, config: Config) -> bool:
    """Tell whether a name such as `google/gemma-3`, which looks like another provider's, is on the session's server."""
    if not settings.provider:
        return False
    try:
        endpoint = endpoint_for(settings, config)
    except UsageError:
        return False
    return (endpoint.provider.free or endpoint.compatible) and name in (await chat_models(endpoint) or [])


async def try_model(settings: Settings, config: Config, worker: ModelWorker) -> str:
    """Ask it for one word. Gives a sentence, or raises UsageError with the cause."""
    endpoint = endpoint_for(settings, config)
    if endpoint.provider.name == "local":
        return "It is installed. Its 3.4 GB are downloaded with your first message."
    try:
        profile, _ = await find_profile(endpoint, settings.max_tokens, worker, lambda _: None)
        began, question = time.monotonic(), [{"role": "user", "content": "Reply with the one word OK."}]
        request = Complete(endpoint.as_found(profile), question, [], profile.window, "", prompt_cache="off")
        await worker.run(request, Completion, lambda _: None)
    except ModelError as error:
        raise UsageError(secrets_of(config).mask(str(error))) from None
    return f"It answered in {time.monotonic() - began:.1f} s. Its window is {profile.window:,} tokens."
