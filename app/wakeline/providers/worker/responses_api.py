"""One streamed call to the Responses API, through litellm."""

import litellm
from litellm.responses.utils import ResponseAPILoggingUtils

from wakeline.core.events import ENDLESS
from wakeline.core.tokens import TYPICAL_BYTES
from wakeline.core.values import Json
from wakeline.providers.dialects.choice import dialect_of
from wakeline.providers.dialects.support import Support
from wakeline.providers.protocol import Complete, Completion, ModelError
from wakeline.providers.responses.request import reply_limit, request_fields
from wakeline.providers.worker import catalogue, wire
from wakeline.providers.worker.access import access_options
from wakeline.providers.worker.costs import usage_of
from wakeline.providers.worker.exchange import TIMEOUT
from wakeline.providers.worker.options import joined_headers
from wakeline.providers.worker.reply.assembly import Assembly
from wakeline.providers.worker.reply.responses_events import ResponseReader


async def complete(request: Complete, support: Support) -> Completion:
    endpoint = request.endpoint
    options = _call_options(request, support)
    # Where the server takes no limit, we hang up once the reply is about that long.
    own_limit = None if "max_output_tokens" in options else reply_limit(request)
    exchange = wire.current.get()
    reply = Assembly(exchange.on_news, request.messages)
    reader = ResponseReader(reply)
    finish_reason = None
    async for event in await litellm.aresponses(**options):  # The job's exchange hangs up, however this ends.
        reader.add(event.model_dump(mode="json", exclude_none=True, warnings=False))
        finish_reason = ENDLESS if reply.is_endless else reader.finish_reason
        if own_limit and reply.characters > own_limit * TYPICAL_BYTES:
            finish_reason = finish_reason or "length"
        if reader.finish_reason:
            await exchange.keep_connection()
        if finish_reason:
            break
    if not finish_reason:
        raise ModelError("transient", f"{endpoint.title} broke off before the reply was finished.")

    counts = None
    if reader.counts.get("input_tokens"):
        counts = ResponseAPILoggingUtils.transform_response_api_usage_to_chat_usage(reader.counts)
    return reader.finish(finish_reason, usage_of(counts, endpoint, reply.characters))


def _call_options(request: Complete, support: Support) -> Json:
    endpoint = request.endpoint
    dialect = dialect_of(endpoint)
    fields = dialect.responses_fields(request_fields(request, support))
    model = f"{endpoint.provider.route}/{endpoint.model.removeprefix('responses/')}"
    access = access_options(endpoint)
    options = {"model": model, "timeout": TIMEOUT.read, **access, **fields}
    # What is in `extra_body` goes out as it is. Given the input itself, litellm would send a request whose reasoning
    # was refused again without it, at every step. Asked itself to stream, it would not for a model that it lacks.
    extra_body = {"input": fields["input"], "stream": True} | fields.get("extra_body", {})
    cannot_stream = catalogue.entry(endpoint).get("supports_native_streaming") is False
    return options | {
        "input": "",
        "stream": cannot_stream,  # For such a model, litellm makes the events of a whole reply.
        "extra_body": extra_body,
        "extra_headers": joined_headers(fields.get("extra_headers", {}), access["extra_headers"]),
    }
