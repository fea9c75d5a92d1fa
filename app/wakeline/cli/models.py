"""wakeline models"""

import asyncio
from argparse import Namespace
from dataclasses import replace

from wakeline.cli.launch_options import launch_of
from wakeline.cli.output import say, say_json, warn
from wakeline.config.settings import resolve_settings
from wakeline.core.values import Json
from wakeline.host.models.availability import available, survey
from wakeline.host.project import Project
from wakeline.ledger.store import Store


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
    if args.provider or args.base_url:
        return [await available(settings, project.config)]
    return await survey(settings, project.config)
