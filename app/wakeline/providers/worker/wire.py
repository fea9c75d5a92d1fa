"""Gives litellm our HTTP clients, whose hooks see the bytes that really go out and what really comes back."""

from contextvars import ContextVar
from functools import cache

import httpx
import litellm
from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler, HTTPHandler

from wakeline.config.network.clients import blocking_transport, http_client
from wakeline.core.errors import WakelineError
from wakeline.providers.dialects.base import PLACEHOLDER_KEY
from wakeline.providers.envelope import envelope_of
from wakeline.providers.protocol import Sent
from wakeline.providers.worker.exchange import TIMEOUT, Exchange
from wakeline.providers.worker.failures.causes import cause_of
from wakeline.providers.worker.failures.server_error import ServerError

current: ContextVar[Exchange] = ContextVar("exchange")  # Each job's task has its own.

_FIELDS_OF_A_MODEL_CALL = (b'"messages"', b'"contents"', b'"input"', b'name="file"')


def _is_model_call(request: httpx.Request) -> bool:
    """Tell a call to a model from a sign-in to a cloud, which also posts, and whose body is a secret."""
    return request.method == "POST" and any(field in request.content for field in _FIELDS_OF_A_MODEL_CALL)


async def _on_request(request: httpx.Request) -> None:
    await request.aread()
    # litellm insists on a key for Anthropic, which would refuse our placeholder beside a good bearer token.
    if request.headers.get("x-api-key") == PLACEHOLDER_KEY and "authorization" in request.headers:
        del request.headers["x-api-key"]
    exchange = current.get(None)
    if exchange and _is_model_call(request):
        exchange.url = str(request.url.copy_with(query=None, userinfo=b""))  # Gemini's key travels in the query.
        exchange.sent = request.content
        if exchange.verbatim:
            exchange.sent = exchange.verbatim.body
            request.stream = httpx.ByteStream(exchange.sent)
            request.headers.update({**exchange.verbatim.headers, "content-length": str(len(exchange.sent))})
        exchange.on_news(Sent(exchange.url, exchange.sent, envelope_of(request.headers, request.url.params)))


def _refuse_to_leave(response: httpx.Response) -> None:
    """Stop a redirect to another server, which would get the conversation and keys such as x-api-key."""
    if not response.has_redirect_location:
        return
    source = response.request.url
    target = source.join(response.headers["location"])
    if not _is_same_server(source, target):
        raise WakelineError(
            f"{_origin(source)} redirects to {_origin(target)}, and nothing was sent there. If you trust that server, "
            "configure its address with its key, and give it as --base-url."
        )


def _is_same_server(source: httpx.URL, target: httpx.URL) -> bool:
    if source.host != target.host or source.port != target.port:
        return False
    is_upgrade = source.scheme == "http" and target.scheme == "https" and source.port is None
    return source.scheme == target.scheme or is_upgrade


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


async def _on_response(response: httpx.Response) -> None:
    _refuse_to_leave(response)
    exchange = current.get(None)
    if exchange and _is_model_call(response.request):
        await exchange.listen_to(response)
        # litellm would ask Gemini again by itself, unseen. It would do so at every step, and drop good signatures too.
        if response.is_error and cause_of(ServerError.of_response(response)) == "bad_signature":
            raise RuntimeError("The provider refused a signature.")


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
    litellm.aclient_session = _client()  # This is for the routes that use OpenAI's SDK.
    # This is for all others. To pass `client=` is not enough, as the kind that a route wants depends on the request.
    AsyncHTTPHandler.create_client = _client
    litellm.client_session = _blocking_client()
    HTTPHandler.create_client = _blocking_client
