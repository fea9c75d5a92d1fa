"""One streamed call through litellm."""

import litellm

from wakeline.core.events import ENDLESS
from wakeline.core.tokens import estimate_tokens
from wakeline.core.values import Usage
from wakeline.providers.protocol import Complete, Completion, ModelError
from wakeline.providers.worker import wire
from wakeline.providers.worker.assembly import Assembly
from wakeline.providers.worker.catalogue import cost_usd
from wakeline.providers.worker.chatgpt import access_token
from wakeline.providers.worker.options import call_options


async def complete(request: Complete) -> Completion:
    exchange = wire.current.get()
    signed_in = {"api_key": await access_token(request.endpoint)} if request.endpoint.sign_in else {}
    stream = await litellm.acompletion(**call_options(request) | signed_in)
    reply = Assembly(exchange.tell, request.messages)
    usage = None
    try:
        async for chunk in stream:
            usage = getattr(chunk, "usage", None) or usage
            for choice in chunk.choices[:1]:
                reply.add(choice.delta.model_dump(exclude_none=True))
            if reply.is_endless:
                break
            if stream.sent_stream_usage:  # To ask for more has litellm build and price the reply again, for a log.
                break
    finally:
        await stream.aclose()
    # The last chunk says "stop" even when the connection broke, so it is not to be believed.
    finish_reason = ENDLESS if reply.is_endless else stream.received_finish_reason or stream.intermittent_finish_reason
    if not finish_reason or finish_reason == "error":
        raise ModelError("passing", f"{request.endpoint.title} broke off before the reply was finished.")
    # What a server has counted before it is hung up on leaves out the reply.
    counted = not reply.is_endless and any(
        getattr(getattr(chunk, "usage", None), "prompt_tokens", 0) for chunk in stream.chunks
    )
    if not usage or not counted:  # litellm's own guess leaves out the tool schemas
        usage = litellm.Usage(prompt_tokens=estimate_tokens(exchange.sent), completion_tokens=reply.characters // 4)
    cached = getattr(usage.prompt_tokens_details, "cached_tokens", 0) or 0
    cost = cost_usd(request.endpoint, usage, cached)
    return reply.finish(
        finish_reason,
        Usage(usage.prompt_tokens, usage.completion_tokens, cached, cost or 0.0, not counted, cost is None),
    )
