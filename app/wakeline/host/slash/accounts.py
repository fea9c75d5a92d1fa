"""Commands that sign in and out."""

import asyncio

from wakeline.core.confirmation import Offer
from wakeline.core.errors import UsageError
from wakeline.core.live import Progress
from wakeline.engine.runtime import Runtime
from wakeline.host.models import accounts
from wakeline.host.slash.callers import LOCAL_ONLY
from wakeline.host.slash.command import Command, Context, Result


def _require_chatgpt(text: str) -> None:
    if text.lower() not in ("", "chatgpt"):
        raise UsageError("The only account to sign in to is chatgpt. For an MCP server, use /mcp login NAME.")


async def login(context: Context, text: str) -> Result | str:
    session = context.session

    async def sign_in(runtime: Runtime) -> str:
        runtime.show(Progress("Waiting for you to sign in"))
        report = await accounts.sign_in(session.shared.worker, runtime.setup.config, session.audience.tell)
        if context.front_end.stays_open:  # A script prints the report when the work ends.
            session.audience.tell(report)
        return report

    _require_chatgpt(text)
    session.work.require_idle()
    confirm = context.front_end.confirm
    if not confirm:
        session.audience.tell(accounts.CAUTION)
    elif not await confirm(Offer("Sign in with ChatGPT?", accounts.CAUTION, yes="Sign in", no="Not now")):
        return ""
    await session.turns.start_side_job(sign_in, needs_model=False)
    return Result(started_side_job=True)


async def logout(_: Context, text: str) -> str:
    _require_chatgpt(text)
    return await asyncio.to_thread(accounts.sign_out)


COMMANDS = (
    Command(
        "login", login, "[chatgpt]", "Sign in with a ChatGPT subscription", callers=LOCAL_ONLY, choices={"chatgpt": ""}
    ),
    Command("logout", logout, "[chatgpt]", "Forget that sign-in", callers=LOCAL_ONLY),
)
