"""Listing the models that can be used here."""

import asyncio
from argparse import Namespace
from dataclasses import asdict, replace

from wakeline.cli.launch_options import launch_of
from wakeline.cli.output import say, say_json, warn
from wakeline.config.session_settings import resolve_settings
from wakeline.host.models.availability import ProviderModels, available, survey
from wakeline.host.workspace.checkout import Checkout
from wakeline.ledger.store import Store


def list_models(args: Namespace) -> None:
    entries = asyncio.run(_survey(args))
    if args.json:
        say_json([asdict(entry) for entry in entries])
        return
    for entry in entries:
        for model in entry.models:
            say(f"{entry.provider}/{model}")
        if not entry.models:
            say(f"({entry.provider}: {entry.problem})")


async def _survey(args: Namespace) -> list[ProviderModels]:
    launch = launch_of(args)
    checkout = Checkout(launch.workspace, Store(None), launch.session_options.access)
    await checkout.refresh(None, warn)
    settings = resolve_settings(launch.flags, checkout.config)
    if settings.base_url:
        settings = replace(settings, provider=settings.provider or "openai")
    if args.provider or args.base_url:
        return [await available(settings, checkout.config)]
    return await survey(settings, checkout.config)
