"""Turning whatever went wrong in a call into a sentence with the cause and the next step."""

import json
import re
import ssl
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from wakeline.core.errors import WakelineError
from wakeline.core.text import one_line
from wakeline.providers.endpoint import Endpoint
from wakeline.providers.protocol import FailureKind, ModelError
from wakeline.providers.worker.exchange import Exchange

_AVOIDABLE: dict[FailureKind, str] = {
    "bad_signature": r"invalid `?signature`? in `?thinking|thinking.{0,40}blocks? .{0,60}cannot be modified",
    "bad_image": r"image (dimensions )?exceeds?|could not process image|too many images|invalid image",
    "no_tools": r"(not support|n't support|unsupported|no endpoints found that support)[^.]{0,30}(tool|function.call)"
    r"|(tools?|function.call\w*|tool.use)\W{0,3}( is| are)? (not supported|unsupported)"
    r"|--jinja|enable-auto-tool-choice",
    "no_vision": r"(not support|n't support|unsupported|that support)[^.]{0,30}(image|vision|multimodal)"
    r"|(image\w*|vision)[^.]{0,30}(not supported|only supported)|not a multimodal|unknown variant `image_url",
    "no_reasoning": r"(not support|n't support|unsupported|unrecognized|unknown)[^.]{0,40}(thinking|reasoning.effort)"
    r"|invalid think value",
}
_TOO_LONG = (
    r"context.(length|window|size)|(prompt|input|request) is too long|too many (input )?tokens|maximum.{0,30}tokens"
)
_ITS_WINDOW = (
    r"(?:context.(?:length|window|size)|tokens allowed)(?: is| of| limit|:)?(?: only)? \(?(\d{4,8})|> (\d{4,8}) max"
)
_NO_MODEL = r"model\b.{0,120}(not.found|not exist)|(unknown|invalid|not a valid|no such) model|^model: "


def explain(error: Exception, endpoint: Endpoint, exchange: Exchange) -> ModelError:
    causes, response = list(_causes(error)), exchange.response
    if response is not None and not response.is_error and "html" in response.headers.get("content-type", ""):
        return ModelError("final", f"{exchange.url} is a web page, not a model's API. Check --base-url.")
    for cause in causes:
        if isinstance(cause, ModelError):
            return cause
        if isinstance(cause, WakelineError):
            return ModelError("final", str(cause))
    if response is not None and response.is_error:
        return _refusal(response.status_code, _server_words(response), endpoint, _retry_after(response), response.text)
    if response is not None:
        words = _litellm_words(error)
        if re.search(_TOO_LONG, words, re.IGNORECASE):
            return _refusal(400, words, endpoint, None)
        return ModelError("passing", f"{endpoint.title} failed in mid-reply ({words}).")
    if exchange.url:
        return _unanswered(causes, endpoint, endpoint.address or httpx.URL(exchange.url).host)
    traceback.print_exception(error)
    return ModelError("final", f"The request to {endpoint.name} could not be made: {_litellm_words(error)}.")


def _causes(error: BaseException) -> Iterator[BaseException]:
    link: BaseException | None = error
    for _ in range(20):
        if link:
            yield link
            link = link.__cause__ or link.__context__


def _unanswered(causes: list[BaseException], endpoint: Endpoint, place: str) -> ModelError:
    if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes):
        return ModelError("final", f"The certificate of {place} is not trusted. Point SSL_CERT_FILE at your CA bundle.")
    never_connected = any(isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout) for cause in causes)
    for cause in causes:
        if isinstance(cause, httpx.ProxyError):
            return ModelError("unreachable" if never_connected else "final", str(cause))
    if not never_connected:
        return ModelError("passing", f"The connection to {place} ended without an answer.")
    usual = "Start it, or give another address with --base-url" if endpoint.address else "Check your network"
    advice = {
        "ollama": "Start it with `ollama serve`, or give its address with --base-url or in /settings",
        "lmstudio": "Start its server with `lms server start`",
    }.get(endpoint.provider.name, usual)
    return ModelError("unreachable", f"{endpoint.title} cannot be reached at {place}. {advice}.")


def _refusal(status: int, words: str, endpoint: Endpoint, retry_after_s: float | None, body: str = "") -> ModelError:
    def says(pattern: str) -> bool:
        return bool(re.search(pattern, words, re.IGNORECASE))

    who = endpoint.title
    if status == 401 and endpoint.sign_in:
        return ModelError("final", f"{who} rejected the sign-in. {endpoint.how_to_get_in}")
    if status == 401 or (status in (400, 403) and says(r"api.?key|credential|security token")):
        if endpoint.key:
            return ModelError("final", f"{who} rejected the key. Check {endpoint.credentials.key_source}.")
        return ModelError.for_lack_of_key(endpoint)
    if status == 403 and endpoint.credentials.how_to_pair:
        return ModelError("final", f"{who} answered 403 ({words}), and was sent no key. {endpoint.how_to_get_in}")
    for kind, pattern in _AVOIDABLE.items():
        if says(pattern):
            advice = "" if kind.startswith("bad") else " Try another model."
            return ModelError(kind, f"{who} refused the request ({words}).{advice}")
    # Of a 429, only the one for a request that is larger than a whole minute's allowance.
    if status == 413 or says("request too large for" if status == 429 else _TOO_LONG):
        named = re.search(_ITS_WINDOW, words.replace(",", ""), re.IGNORECASE)
        window = int(named[1] or named[2]) if named else None
        return ModelError("too_long", f"The request is too long for {endpoint.model} ({words}).", window=window)
    if status in (400, 404) and says(_NO_MODEL):
        pull = endpoint.provider.name == "ollama"
        advice = f"Get it with `ollama pull {endpoint.model}`" if pull else "Run `wakeline models` to see the choices"
        return ModelError("final", f"{who} has no model called {endpoint.model!r}. {advice}.")
    if status == 404:
        return ModelError("final", f"{who} answered 404 ({words}). Check the model's name and the address.")
    if status == 402 or "insufficient_quota" in body or says("credit balance"):
        return ModelError("final", f"{who} refused for lack of credit ({words}). Check the account's billing.")
    if status in (408, 409, 429) or status >= 500:
        return ModelError("passing", f"{who} answered {status} ({words}).", retry_after_s)
    return ModelError(
        "final", f"{who} refused the request with {status} ({words}). See it with `wakeline logs provider`."
    )


def _server_words(response: httpx.Response) -> str:
    try:
        words: Any = response.json()
    except ValueError:
        words = re.sub(r"<[^>]*>", " ", response.text[:2000])
    words = words[0] if isinstance(words, list) and words else words
    match words:
        case {"error": {"metadata": {"raw": str(words)}}}:  # OpenRouter's own message is "Provider returned error".
            with suppress(ValueError):
                words = json.loads(words)
    while isinstance(words, dict) and (key := next((k for k in ("error", "message", "detail") if words.get(k)), None)):
        words = words[key]
    return one_line(str(words), 300).rstrip(".") or response.reason_phrase


def _litellm_words(error: Exception) -> str:
    words = str(getattr(error, "original_exception", None) or error).split("\nTraceback")[0]
    words = re.sub(r"^(?:(?:litellm\.)?\w+(?:Error|Exception)(?::| -) )+", "", words)
    if in_stream := re.search(r"""['"](?:error|message)['"]: ?(['"])(.+?)\1""", words):
        words = in_stream[2]
    return one_line(words, 300).rstrip(".") or type(error).__name__


def _retry_after(response: httpx.Response) -> float | None:
    in_body = re.search(r'"(?:retryDelay|resets_in_seconds)": ?"?([\d.]+)', response.text)  # Gemini, ChatGPT
    value = response.headers.get("retry-after") or (in_body[1] if in_body else "")
    try:
        return float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return None
