"""Signing in to ChatGPT from the command line."""

import asyncio

from wakeline.cli.output import say, warn
from wakeline.config.config import load_config
from wakeline.host.models import accounts
from wakeline.providers.client import ModelWorker


def sign_in() -> None:
    warn(f"{accounts.CAUTION} Ctrl+C stops here.")
    say(asyncio.run(_sign_in_with_worker()))


async def _sign_in_with_worker() -> str:
    worker = ModelWorker()
    try:
        return await accounts.sign_in(worker, load_config(), warn)
    finally:
        await worker.close()
