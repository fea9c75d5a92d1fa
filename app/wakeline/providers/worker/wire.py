"""Gives litellm our HTTP clients, whose hooks see the bytes that really go out and what really comes back."""

from contextvars import ContextVar
from functools import cache

import httpx
import litellm
from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler, HTTPHandler

from wakeline.config.network import blocking_transport, http_client
from wakeline.core.errors import WakelineError
from wakeline.providers.protocol import Sent
from wakeline.providers.worker.exchange import TIMEOUT, Exchange

current: ContextVar[Exchange] = ContextVar("exchange")


def _is_model_call(request: httpx.Request) -> bool:
    """Signing in to a cloud also posts, and its body is a secret."""
    return request.method == "POST" and any(
        key in request.content for key in (b'"messages"', b'"contents"', b'"input"', b'name="file"')
    )


async def _on_request(request: httpx.Request) -> None:
    await request.aread()
    if (exchange := current.get(None)) and _is_model_call(request):
        exchange.url = str(request.url.copy_with(query=None, userinfo=b""))  # Gemini's key travels in the query
        exchange.sent = request.content
        exchange.tell(Sent(exchange.url, request.content))


def _refuse_to_leave(response: httpx.Response) -> None:
    """Stop a redirect to another server, which would get the conversation and keys such as x-api-key."""
    if not response.has_redirect_location:
        return
    here = response.request.url
    there = here.join(response.headers["location"])
    is_upgrade = (here.scheme, here.port, there.scheme, there.port) == ("http", None, "https", None)
    if there.host == here.host and (is_upgrade or (there.scheme, there.port) == (here.scheme, here.port)):
        return
    source, target = (f"{url.scheme}://{url.netloc.decode()}" for url in (here, there))
    raise WakelineError(
        f"{source} redirects to {target}, and nothing was sent there. If you trust that server, configure its address "
        "with its key, and give it as --base-url."
    )


async def _on_response(response: httpx.Response) -> None:
    _refuse_to_leave(response)
    if (exchange := current.get(None)) and _is_model_call(response.request):
        exchange.response = response
        if response.is_error:
            await response.aread()


def _client(*_: object, **__: object) -> httpx.AsyncClient:
    hooks = {"request": [_on_request], "response": [_on_response]}
    return http_client(event_hooks=hooks, timeout=TIMEOUT, follow_redirects=True)


def _blocking_client(*_: object) -> httpx.Client:
    """Make a client for what litellm asks on the side, such as a sign-in."""
    return httpx.Client(
        transport=blocking_transport(httpx),
        event_hooks={"response": [_refuse_to_leave]},
        timeout=httpx.Timeout(60, connect=15),
        follow_redirects=True,
    )


@cache
def install() -> None:
    litellm.aclient_session = _client()  # for the routes that use OpenAI's SDK
    # For all others. Passing `client=` is not enough: which kind a route wants depends on the model and its options.
    AsyncHTTPHandler.create_client = _client
    litellm.client_session = _blocking_client()
    HTTPHandler.create_client = _blocking_client
