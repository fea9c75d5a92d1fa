"""The `local` provider: a small model run in this process by mistral.rs, behind litellm like any other."""

import asyncio
import json
import threading
from collections.abc import AsyncIterator
from importlib.util import find_spec
from typing import Any

import litellm

from wakeline.config.models.providers import EMBEDDED, how_to_embed
from wakeline.core.live import Progress
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.providers.protocol import Facts, FailureKind, ModelError, Sent
from wakeline.providers.worker import wire

_runners: dict[str, Any] = {}  # It holds at most one, since each takes gigabytes.
_QUANTISE_ABOVE_BYTES = 1_000_000_000


def register() -> None:
    litellm.custom_provider_map = [{"provider": EMBEDDED.route, "custom_handler": _Embedded()}]


async def prepare(model: str) -> Facts:
    runner = await _runner(model)
    return Facts(runner.max_sequence_length(), native_tools=False, vision=False, reasoning=False)


async def _runner(model: str) -> Any:
    """Return the loaded model, downloading and loading it first if need be."""
    if model in _runners:
        return _runners[model]
    if not find_spec("mistralrs"):
        raise ModelError("final", f"The embedded model is not installed: {how_to_embed()}.")
    from mistralrs import ModelDType, Runner, Which

    from wakeline.providers.worker.download import model_folder

    on_news = wire.current.get().on_news
    folder = await model_folder(model, on_news)
    on_news(Progress("Loading the model"))
    _runners.clear()
    try:
        # Loading holds the interpreter, so a thread would gain nothing.
        weight_bytes = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
        if weight_bytes > _QUANTISE_ABOVE_BYTES:
            _runners[model] = Runner(Which.Plain(str(folder)), in_situ_quant="Q8_0")
        else:
            _runners[model] = Runner(Which.Plain(str(folder), dtype=ModelDType.F32))
    except Exception as error:
        raise ModelError("final", f"{model} could not be loaded ({one_line(str(error), 200)}). Try another.") from None
    on_news(Progress(""))
    return _runners[model]


class _Embedded(litellm.CustomLLM):  # type: ignore[misc]
    async def astreaming(
        self, model: str, messages: list[Json], optional_params: Json, **_: Any
    ) -> AsyncIterator[Json]:
        runner = await _runner(model)
        exchange = wire.current.get()
        request = exchange.verbatim.data if exchange.verbatim else _request(messages, optional_params)
        exchange.sent = json.dumps(request, ensure_ascii=False).encode()
        exchange.on_news(Sent(f"local:{model}", exchange.sent))

        loop = asyncio.get_running_loop()
        stopped = threading.Event()
        pieces: asyncio.Queue[Json | Exception | None] = asyncio.Queue()  # None marks the end.

        def generate() -> None:
            from mistralrs import ChatCompletionRequest

            try:
                # Generation stops when the last reference to its iterator goes, so it has none but this loop's.
                for chunk in runner.send_chat_completion_request(ChatCompletionRequest(**request)):
                    if stopped.is_set():
                        break
                    loop.call_soon_threadsafe(pieces.put_nowait, _piece(chunk))
            except Exception as error:
                loop.call_soon_threadsafe(pieces.put_nowait, error)
            loop.call_soon_threadsafe(pieces.put_nowait, None)

        threading.Thread(target=generate, daemon=True).start()
        try:
            while piece := await pieces.get():
                if isinstance(piece, Exception):
                    raise _failure(piece)
                yield piece
        finally:
            stopped.set()


def _request(messages: list[Json], params: Json) -> Json:
    """Turn litellm's request into that of mistral.rs."""
    request: Json = {"model": "default", "stream": True, "temperature": 0.1}
    request |= {name: params[name] for name in ("max_tokens", "temperature", "top_p") if name in params}
    request["messages"] = [{"role": message["role"], "content": message["content"]} for message in messages]
    if response_format := params.get("response_format"):
        request["grammar_type"] = "json_schema"
        request["grammar"] = json.dumps(response_format["json_schema"]["schema"])
    return request


def _failure(error: Exception) -> ModelError:
    cause = one_line(str(error), 200).rstrip(".")
    kind: FailureKind = "too_long" if "length" in cause or "too long" in cause else "final"
    return ModelError(kind, f"The embedded model failed ({cause}).")


def _piece(chunk: Any) -> Json:
    """Turn a chunk of mistral.rs into one of litellm's."""
    choice = chunk.choices[0]
    usage = chunk.usage
    counts = {name: getattr(usage, name, 0) for name in ("prompt_tokens", "completion_tokens", "total_tokens")}
    return {
        "text": choice.delta.content or "",
        "is_finished": choice.finish_reason is not None,
        "finish_reason": choice.finish_reason or "",
        "usage": counts if usage else None,
        "index": 0,
        "tool_use": None,
    }
