"""Commands that sign in and out."""

from wakeline.core.answers import Offer
from wakeline.core.errors import UsageError
from wakeline.core.live import Progress
from wakeline.engine.runtime import Runtime
from wakeline.host.models import accounts
from wakeline.host.session.session import Session
from wakeline.host.slash.command import Command, Result


def _require_chatgpt(text: str) -> None:
    if text.lower() not in ("", "chatgpt"):
        raise UsageError("The only account to sign in to is chatgpt. For an MCP server, use /mcp login NAME.")


async def login(session: Session, text: str) -> Result | str:
    async def sign_in(runtime: Runtime) -> str:
        runtime.show(Progress("Waiting for you to sign in"))
        said = await accounts.sign_in(host.worker, runtime.setup.config, session.tell)
        if host.has_screens:
            session.tell(said)
        return said

    _require_chatgpt(text)
    session.require_idle()
    if not (host := session.host).confirm:
        session.tell(accounts.CAUTION)
    elif not await host.confirm(Offer("Sign in with ChatGPT?", accounts.CAUTION, "Sign in", "Not now")):
        return ""
    await session.do_aside(sign_in, needs_model=False)
    return Result(started=True, aside=True)


async def logout(_: Session, text: str) -> str:
    _require_chatgpt(text)
    return accounts.sign_out()


COMMANDS = (
    Command("login", login, "[chatgpt]", "Sign in with a ChatGPT subscription", choices={"chatgpt": ""}),
    Command("logout", logout, "[chatgpt]", "Forget that sign-in"),
)
