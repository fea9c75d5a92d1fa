"""Signing in to ChatGPT from the command line, and out again."""

import asyncio
import signal
import threading
from collections.abc import Callable
from contextlib import suppress

from wakeline.cli.output import say, warn
from wakeline.config.config import load_config
from wakeline.core.errors import UsageError
from wakeline.host.models import accounts

_STANDARD_INPUT = 0


def sign_in(*, new_account: bool) -> None:
    try:
        say(asyncio.run(_sign_in(new_account=new_account)))
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def sign_out() -> None:
    say(asyncio.run(accounts.sign_out()))


async def _sign_in(*, new_account: bool) -> str:
    pastes: list[asyncio.Task[None]] = []
    task = asyncio.current_task()
    if task and threading.current_thread() is threading.main_thread():
        # asyncio's own handler does not wake the loop if another thread has taken the signal.
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, task.cancel)

    def show(waiting: accounts.WaitingSignIn) -> None:
        warn(f"{accounts.TITLE}\n{waiting.invitation}\n\n{waiting.address}\n\n{accounts.HOW_TO_PASTE} Ctrl+C cancels.")
        _on_each_line(lambda line: pastes.append(asyncio.create_task(_paste(waiting, line))))

    return await accounts.sign_in(load_config(), show, new_account=new_account)


async def _paste(waiting: accounts.WaitingSignIn, line: str) -> None:
    try:
        await waiting.paste(line)
    except UsageError as error:
        warn(str(error))


def _on_each_line(on_line: Callable[[str], None]) -> None:
    """Pass on each line of standard input. Nothing waits for it, as the browser may come back by itself."""
    loop = asyncio.get_running_loop()

    def read() -> None:
        # Python cannot exit while a thread reads `sys.stdin`, which has a lock. A closed loop raises RuntimeError.
        with suppress(OSError, RuntimeError), open(_STANDARD_INPUT, "rb", buffering=0, closefd=False) as lines:
            for line in lines:
                if line.strip():
                    loop.call_soon_threadsafe(on_line, line.decode(errors="replace"))

    threading.Thread(target=read, daemon=True).start()
