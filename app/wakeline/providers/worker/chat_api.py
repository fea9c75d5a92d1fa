"""One streamed call through litellm's chat completions, which it translates for each provider."""

from typing import Any

import litellm

from wakeline.core.events import ENDLESS
from wakeline.providers.dialects.support import Support
from wakeline.providers.protocol import Complete, Completion, ModelError
from wakeline.providers.worker import wire
from wakeline.providers.worker.costs import usage_of
from wakeline.providers.worker.options import call_options
from wakeline.providers.worker.output_format import with_current_output_format
from wakeline.providers.worker.reply.assembly import Assembly


async def complete(request: Complete, support: Support, **litellm_options: bool) -> Completion:
    endpoint = request.endpoint
    exchange = wire.current.get()
    options = with_current_output_format(call_options(request, support))
    stream = await litellm.acompletion(**options, **litellm_options)
    reply = Assembly(exchange.on_news, request.messages)
    counts = await _read_stream(stream, reply)

    # The last chunk says "stop" even when the connection broke, so it is not to be believed.
    finish_reason = ENDLESS if reply.is_endless else stream.received_finish_reason or stream.intermittent_finish_reason
    if not finish_reason or finish_reason == "error":
        raise ModelError("transient", f"{endpoint.title} broke off before the reply was finished.")

    # What a server has counted before it is hung up on leaves out the reply.
    is_counted = not reply.is_endless and _server_sent_counts(stream)
    return reply.finish(finish_reason, usage_of(counts if is_counted else None, endpoint, reply.characters))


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
                await wire.current.get().keep_connection()
                break
    finally:
        await stream.aclose()
    return counts


def _server_sent_counts(stream: Any) -> bool:
    counts = (getattr(chunk, "usage", None) for chunk in stream.chunks)
    return any(getattr(usage, "prompt_tokens", 0) for usage in counts)
