"""One streamed call through litellm."""

from typing import Any

import litellm

from wakeline.core.events import ENDLESS
from wakeline.core.tokens import estimate_tokens
from wakeline.core.values import Usage
from wakeline.providers.endpoint import Endpoint
from wakeline.providers.protocol import Complete, Completion, ModelError
from wakeline.providers.worker import wire
from wakeline.providers.worker.assembly import Assembly
from wakeline.providers.worker.catalogue import cost_usd
from wakeline.providers.worker.chatgpt import access_token
from wakeline.providers.worker.options import call_options

_CHARACTERS_PER_TOKEN = 4


async def complete(request: Complete) -> Completion:
    endpoint = request.endpoint
    exchange = wire.current.get()
    sign_in_options = {"api_key": await access_token(endpoint)} if endpoint.sign_in else {}
    stream = await litellm.acompletion(**(call_options(request) | sign_in_options))
    reply = Assembly(exchange.on_news, request.messages)
    counts = await _read_stream(stream, reply)

    # The last chunk says "stop" even when the connection broke, so it is not to be believed.
    finish_reason = ENDLESS if reply.is_endless else stream.received_finish_reason or stream.intermittent_finish_reason
    if not finish_reason or finish_reason == "error":
        raise ModelError("transient", f"{endpoint.title} broke off before the reply was finished.")

    # What a server has counted before it is hung up on leaves out the reply.
    is_counted = not reply.is_endless and _server_sent_counts(stream)
    if not counts or not is_counted:  # litellm's own guess leaves out the tool schemas.
        counts = litellm.Usage(
            prompt_tokens=estimate_tokens(exchange.sent), completion_tokens=reply.characters // _CHARACTERS_PER_TOKEN
        )
    return reply.finish(finish_reason, _priced(counts, endpoint, estimated=not is_counted))


async def _read_stream(stream: Any, reply: Assembly) -> "litellm.Usage | None":
    """Add each chunk to the reply, close the stream, and return the last token counts that came."""
    counts = None
    try:
        async for chunk in stream:
            counts = getattr(chunk, "usage", None) or counts
            if chunk.choices:
                reply.add(chunk.choices[0].delta.model_dump(exclude_none=True))
            if reply.is_endless:
                break
            if stream.sent_stream_usage:  # To ask for more has litellm build and price the reply again, for a log.
                break
    finally:
        await stream.aclose()
    return counts


def _server_sent_counts(stream: Any) -> bool:
    counts = (getattr(chunk, "usage", None) for chunk in stream.chunks)
    return any(getattr(usage, "prompt_tokens", 0) for usage in counts)


def _priced(counts: "litellm.Usage", endpoint: Endpoint, *, estimated: bool) -> Usage:
    cached_tokens = getattr(counts.prompt_tokens_details, "cached_tokens", 0) or 0
    cost = cost_usd(endpoint, counts, cached_tokens)
    return Usage(
        input_tokens=counts.prompt_tokens,
        output_tokens=counts.completion_tokens,
        cached_tokens=cached_tokens,
        cost_usd=cost or 0.0,
        estimated=estimated,
        unpriced=cost is None,
    )
