"""Getting one reply, by chat completions or by the Responses API, whichever the server takes for the model."""

from dataclasses import replace

import httpx
from litellm.litellm_core_utils.reasoning_effort_capability import resolve_supported_reasoning_efforts

from wakeline.core.events import NoticeShown
from wakeline.providers.dialects.choice import dialect_of
from wakeline.providers.dialects.support import Support, guess_support
from wakeline.providers.endpoint import Api, Endpoint
from wakeline.providers.protocol import Complete, Completion, Corrected, ModelError
from wakeline.providers.responses.items import as_chat_message, came_from_responses
from wakeline.providers.worker import catalogue, chat_api, responses_api, wire
from wakeline.providers.worker.corrections import Refusal, correction_for
from wakeline.providers.worker.exchange import Exchange
from wakeline.providers.worker.failures.messages import describe_refusal
from wakeline.providers.worker.failures.server_error import ServerError
from wakeline.providers.worker.failures.stream_end import StreamEnd

# This is what servers have told us. It is by provider, address, model and a hash of the key, as accounts differ too.
_learnt: dict[tuple[str, str | None, str, int], Support] = {}


async def complete(request: Complete) -> Completion:
    """Ask for a reply. If a refusal says how to ask instead, do that, and from now on if the server then answers."""
    endpoint = request.endpoint
    apis = _allowed_apis(endpoint)
    exchange = wire.current.get()
    place = (endpoint.provider.name, endpoint.address, endpoint.model, hash(endpoint.key))
    support = _learnt.get(place) or _first_guess(request)
    if support.api not in apis:
        support = replace(support, api=apis[0])
    if request.effort and not support.has_effort(request.effort):
        exchange.on_news(NoticeShown(f"{endpoint.model} {support.describe_nearest(request.effort)}."))
    if request.verbatim:  # No correction would change what is sent.
        exchange.verbatim = request.verbatim
        return await _ask(request, replace(support, api=request.verbatim.api))
    tried = {support}
    before_a_guess: httpx.Response | None = None
    while True:
        try:
            reply = await _ask(request, support)
        except Exception:
            refusal = _refusal_in(exchange, support)
            correction = correction_for(request, support, refusal) if refusal else None
            if not refusal or not correction or correction.support.api not in apis:
                raise
            if correction.support in tried:
                if before_a_guess is not None:  # The guess was wrong, so it is the earlier refusal that has the cause.
                    exchange.response = before_a_guess
                raise
        else:
            if len(tried) > 1:
                _learnt[place] = support
            return reply
        support = correction.support
        tried.add(support)
        before_a_guess = exchange.response if correction.is_guess else None
        notice = f"{endpoint.model} {correction.consequence}."
        exchange.on_news(Corrected(describe_refusal(refusal.error, endpoint), notice))
        await exchange.close()
        exchange.response = None


def _allowed_apis(endpoint: Endpoint) -> tuple[Api, ...]:
    apis = dialect_of(endpoint).apis
    declared = endpoint.declared.get("api")
    if declared and declared not in apis:
        raise ModelError("final", f"{endpoint.title} has no {declared} API. Remove providers.{endpoint.name}'s `api`.")
    return (declared,) if declared else apis


def _first_guess(request: Complete) -> Support:
    listed = catalogue.entry(request.endpoint)
    efforts = resolve_supported_reasoning_efforts(listed, deployment_is_mapped=bool(listed))
    guess = guess_support(request.endpoint.model, listed, efforts)
    support = dialect_of(request.endpoint).first_support(guess, listed)
    if any(map(came_from_responses, request.messages)):  # So a resumed session carries on where it was.
        return replace(support, api="responses")
    return support


async def _ask(request: Complete, support: Support) -> Completion:
    if support.api == "responses":
        return await responses_api.complete(request, support)
    if "responses" not in dialect_of(request.endpoint).apis:  # litellm's own bridge may need the reasoning items.
        return await chat_api.complete(request, support)
    if any(map(came_from_responses, request.messages)):
        request = replace(request, messages=[as_chat_message(message) for message in request.messages])
    # litellm would move some requests to the Responses API by itself, where they would be stored.
    return await chat_api.complete(request, support, _skip_responses_api_bridge=True)


def _refusal_in(exchange: Exchange, support: Support) -> Refusal | None:
    """Return the error that the server has answered with, by its status or inside its stream, if it has."""
    response = exchange.response
    if response is None:
        return None
    if response.is_error:
        return Refusal(ServerError.of_response(response), response.text)
    if support.api == "responses" and _is_in_another_format(response, exchange.received):
        return Refusal(ServerError("not in the format of the Responses API", status=httpx.codes.NOT_FOUND), "")
    error = StreamEnd.of_exchange(exchange).error
    return Refusal(error, error.words) if error else None


def _is_in_another_format(response: httpx.Response, body: bytearray) -> bool:
    """Tell whether a server has answered 200 to a path that it lacks, or has taken it for chat completions."""
    is_a_stream = "event-stream" in response.headers.get("content-type", "event-stream")
    return not is_a_stream or (b'"choices"' in body and b'"response.' not in body)
