"""wakeline models"""

import asyncio
from argparse import Namespace
from dataclasses import replace
from importlib.util import find_spec

from wakeline.cli.launching import launch_of
from wakeline.cli.printing import say, say_json, warn
from wakeline.config.config import Config
from wakeline.config.providers import PROVIDERS
from wakeline.config.settings import resolve_settings
from wakeline.core.values import Json, Settings
from wakeline.host.project import Project
from wakeline.ledger.store import Store
from wakeline.providers.endpoint import endpoint_for
from wakeline.providers.servers import chat_models


def run(args: Namespace) -> int:
    entries = asyncio.run(_survey(args))
    if args.json:
        say_json(entries)
        return 0
    for entry in entries:
        say(
            "\n".join(f"{entry['provider']}/{model}" for model in entry["models"])
            or f"({entry['provider']}: {entry['problem']})"
        )
    return 0


async def _survey(args: Namespace) -> list[Json]:
    launch = launch_of(args)
    project = Project(launch.workspace, Store(None), launch.trust)
    await project.refresh(None, warn)
    settings = resolve_settings(launch.flags, project.config)
    if settings.base_url:
        settings = replace(settings, provider=settings.provider or "openai")
    names = (
        [settings.provider]
        if args.provider or args.base_url
        else dict.fromkeys([*PROVIDERS, *project.config.providers])
    )
    choices = [settings if name == settings.provider else Settings(name) for name in names]
    return list(await asyncio.gather(*(available(choice, project.config) for choice in choices)))


async def available(settings: Settings, config: Config) -> Json:
    """A provider's models, or why it has none."""
    endpoint = endpoint_for(settings, config)
    models: list[str] | None = None
    if endpoint.provider.name == "local":
        models = [endpoint.model] if find_spec("mistralrs") else None
        problem = "not installed; run `pip install '.[local]'` in wakeline's folder"
    elif endpoint.lacks_key:
        problem = f"no key; set {endpoint.key_source}"
    elif endpoint.provider.name not in PROVIDERS:
        problem = "its models cannot be listed"
    elif (models := await chat_models(endpoint)) is None:
        check = "is it running?" if endpoint.provider.free else "check the network and the key"
        problem = f"no list of models from {endpoint.address or endpoint.title}; {check}"
    else:
        problem = "no models" + (f"; run `ollama pull {endpoint.model}`" if endpoint.provider.name == "ollama" else "")
    return {"provider": settings.provider, "models": models or [], "problem": None if models else problem}
