"""The scripted model without HTTP or litellm: it answers the worker's jobs in the test's own process.

It takes only the jobs for which litellm would do nothing but pass the messages on, which are those for the model
called `scripted` at an OpenAI-compatible `Server` of ours. Every other job still goes to the real worker.
"""

import asyncio
import json
import time

import httpx

from support import preloading
from support.formats import chat
from support.formats.common import BEFORE_THE_FINISH
from support.script import Request
from support.server import Server
from wakeline.core.events import ENDLESS
from wakeline.core.tokens import estimate_tokens
from wakeline.core.values import Usage
from wakeline.providers.client import ModelWorker
from wakeline.providers.protocol import Complete, Describe, Facts, ModelError, Sent
from wakeline.providers.servers import server_facts
from wakeline.providers.worker.exchange import Exchange
from wakeline.providers.worker.failures.outcome import explain, reply_or_failure
from wakeline.providers.worker.options import call_options
from wakeline.providers.worker.reply.assembly import Assembly

_PATH = "/v1/chat/completions"
_NOT_IN_THE_BODY = ("api_base", "api_key", "extra_headers", "timeout", "max_retries", "allowed_openai_params")


def answer_in_process(monkeypatch):
    """Have every `ModelWorker` here answer what it can by itself, and start its process only for the rest."""
    run_in_real_worker = ModelWorker.run

    async def run(worker, job, answer, on_news):
        server = _server_for(job.endpoint) if isinstance(job, Describe | Complete) else None
        if server is None:
            await asyncio.to_thread(preloading.wait_until_loaded, preloading.WORKER)
            return await run_in_real_worker(worker, job, answer, on_news)
        await asyncio.sleep(0)  # A real job always lets other tasks run.
        if isinstance(job, Describe):
            return Facts()  # litellm's catalogue does not list this model.
        return await _complete(server, job, on_news)

    async def facts(endpoint):
        server = _server_for(endpoint)
        if server and not server.pages:  # It would answer 404 to every question about itself.
            return Facts()
        return await server_facts(endpoint)

    monkeypatch.setattr("wakeline.providers.profile.server_facts", facts)
    monkeypatch.setattr(ModelWorker, "run", run)
    monkeypatch.setattr(ModelWorker, "warm_up", lambda worker: None)


def _server_for(endpoint):
    if not endpoint.compatible or endpoint.model != "scripted":
        return None
    if "price" in endpoint.declared:  # The real worker works out costs.
        return None
    for server in Server.running:
        if endpoint.address == f"{server.url}/v1" and _PATH not in server.pages:
            return server
    return None


def _request_for(job):
    options = call_options(job)
    body = {name: value for name, value in options.items() if name not in _NOT_IN_THE_BODY}
    body["model"] = job.endpoint.model
    headers = {name.lower(): value for name, value in options["extra_headers"].items()}
    headers["authorization"] = f"Bearer {options['api_key']}"
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    # Half of a surrogate pair is written as an escape, for the server to reject.
    return Request(_PATH, headers, text.encode(errors="backslashreplace"), time.monotonic())


async def _complete(server, job, on_news):
    request = _request_for(job)
    if job.verbatim:
        request.raw = job.verbatim.body
    exchange = Exchange(on_news, url=server.url + _PATH, sent=request.raw)
    on_news(Sent(exchange.url, request.raw))
    reply = await asyncio.to_thread(server.reply_to, request)  # A script's function may block.
    if reply.status != 200:
        exchange.response = httpx.Response(reply.status, json=reply.error_body(chat), headers=reply.headers)
        raise explain(Exception(reply.error or "scripted failure"), job.endpoint, exchange)

    exchange.response = httpx.Response(200)
    assembly, finish_reason = Assembly(on_news, job.messages), None
    async for chunk in _chunks(server, reply, request):
        exchange.received += f"data: {json.dumps(chunk)}\n\n".encode()
        if "error" in chunk:
            raise explain(Exception(chunk["error"]["message"]), job.endpoint, exchange)
        for choice in chunk["choices"]:
            assembly.add(choice["delta"])
            finish_reason = choice["finish_reason"]
        if assembly.is_endless:
            finish_reason = ENDLESS
            server.hung_up.set()
            break
    if not finish_reason:
        raise ModelError("transient", f"{job.endpoint.title} broke off before the reply was finished.")
    if reply.tokens and not assembly.is_endless:
        usage = Usage(*reply.tokens, reply.cached, unpriced=True)
    else:
        usage = Usage(estimate_tokens(request.raw), assembly.characters // 4, estimated=True, unpriced=True)
    outcome = reply_or_failure(assembly.finish(finish_reason, usage), job.endpoint, exchange)
    if isinstance(outcome, ModelError):
        raise outcome
    return outcome


async def _chunks(server, reply, request):
    """Give the chunks that the server would have streamed, with its delays and its hold."""
    for event in chat.stream(reply, request, server.owed):
        if event is BEFORE_THE_FINISH:
            if reply.breaks == "close":
                return
            await _wait_for_release(server, reply.hold)
        elif event != chat.DONE:
            yield json.loads(json.dumps(event))  # As on the wire, the two halves of a surrogate pair are joined.
            await asyncio.sleep(reply.delay_s)


async def _wait_for_release(server, hold):
    try:
        while hold and not hold.is_set():
            await asyncio.sleep(0.005)
    except asyncio.CancelledError:
        server.hung_up.set()
        raise
