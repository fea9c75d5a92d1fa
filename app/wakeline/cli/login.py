"""wakeline login, and logout"""

import asyncio
from argparse import Namespace

from wakeline.cli.output import say, warn
from wakeline.config.config import load_config
from wakeline.host.models import accounts
from wakeline.providers.client import ModelWorker


def run(args: Namespace) -> int:
    say(accounts.sign_out() if args.command == "logout" else asyncio.run(_sign_in()))
    return 0


async def _sign_in() -> str:
    warn(f"{accounts.CAUTION} Ctrl+C stops here.")
    worker = ModelWorker()
    try:
        return await accounts.sign_in(worker, load_config(), warn)
    finally:
        await worker.close()
