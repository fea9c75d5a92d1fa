"""Signing in with a ChatGPT subscription, and out again."""

from collections.abc import Callable

from wakeline.config import environment
from wakeline.config.config import Config
from wakeline.core.errors import StorageError, WakelineError
from wakeline.core.values import Settings
from wakeline.providers.client import ModelWorker
from wakeline.providers.endpoint import endpoint_for
from wakeline.providers.protocol import DeviceCode, ModelError, News, SignedIn, SignIn

CAUTION = (
    "This sign-in is litellm's. It presents itself to OpenAI as their Codex CLI, and sends Codex's instructions ahead "
    "of ours. OpenAI has not approved wakeline, and could refuse it or limit your account."
)


def is_signed_in() -> bool:
    return environment.chatgpt_store().is_file()


async def sign_in(worker: ModelWorker, config: Config, tell: Callable[[str], None]) -> str:
    def on_news(news: News) -> None:
        if isinstance(news, DeviceCode):
            tell(f"Open {news.address} and enter the code {news.code}. Give that code to nobody else.")

    endpoint = endpoint_for(Settings("chatgpt"), config)
    try:
        await worker.run(SignIn(endpoint), SignedIn, on_news)
    except ModelError as error:
        raise WakelineError(error.message) from None
    return f"Signed in to ChatGPT. Use it with --model or /model chatgpt/{endpoint.model}"


def sign_out() -> str:
    if not is_signed_in():
        return "You are not signed in to ChatGPT."
    try:
        environment.chatgpt_store().unlink()
    except OSError as error:
        raise StorageError(f"Cannot delete {error.filename}: {error.strerror}.") from error
    return "Signed out of ChatGPT on this machine."
