"""Runs the jobs that wakeline sends, side by side, until it hangs up."""

import asyncio
import os
import socket
import sys
from functools import partial
from typing import NoReturn

import litellm

from wakeline.providers.protocol import (
    Cancel,
    Complete,
    Describe,
    Embed,
    Job,
    SignIn,
    Speak,
    Transcribe,
    frame,
    receive,
)
from wakeline.providers.quotes import Quote
from wakeline.providers.worker import catalogue, chatgpt, embedded, price_quote, shortcuts, speech, wire
from wakeline.providers.worker.completion import complete
from wakeline.providers.worker.embeddings import embed
from wakeline.providers.worker.exchange import Exchange
from wakeline.providers.worker.failures import explain
from wakeline.providers.worker.ollama import leave_ollama_tags_alone


def serve(connection: socket.socket) -> NoReturn:
    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    litellm.drop_params = True
    litellm.REPEATED_STREAMING_CHUNK_LIMIT = sys.maxsize  # It would fail a row of zeros. See endless.py for ours.
    embedded.register()
    leave_ollama_tags_alone()
    shortcuts.install()
    asyncio.run(_serve(connection))


async def _serve(connection: socket.socket) -> NoReturn:
    reader, writer = await asyncio.open_unix_connection(sock=connection)
    jobs: dict[int, asyncio.Task[None]] = {}

    async def run(job: int, request: Job) -> None:
        exchange = Exchange(partial(send, job))
        wire.current.set(exchange)
        try:
            wire.install()
            if request.endpoint.sign_in:
                chatgpt.point_litellm_at(request.endpoint.sign_in)
            match request:
                case Complete():
                    send(job, await complete(request))
                case Embed():
                    send(job, await embed(request))
                case Transcribe():
                    send(job, await speech.transcribe(request))
                case Speak():
                    send(job, await speech.speak(request))
                case SignIn():
                    send(job, await chatgpt.sign_in(request.endpoint, exchange.tell))
                case Quote():
                    send(job, price_quote.quote(request))
                case Describe():
                    send(job, await catalogue.describe(request))
        except Exception as error:
            send(job, explain(error, request.endpoint, exchange))
        finally:
            del jobs[job]
            await exchange.close()

    def send(job: int, message: object) -> None:
        writer.write(frame(job, message))

    while True:
        try:
            job, request = await receive(reader)
        except (asyncio.IncompleteReadError, OSError):
            os._exit(0)  # without waiting for a thread that is deep in a model
        if not isinstance(request, Cancel):
            jobs[job] = asyncio.create_task(run(job, request))
        elif job in jobs:
            jobs[job].cancel()
