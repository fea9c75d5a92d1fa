"""Asking a model server about itself. None of this calls a model."""

import asyncio
from dataclasses import replace
from typing import Any

import httpx

from wakeline.config.network.clients import http_client
from wakeline.core.values import Json
from wakeline.providers.endpoint import Endpoint
from wakeline.providers.protocol import Facts

_TIMEOUT_S = 5
_CONNECT_TIMEOUT_S = 2
# Where a provider lists its models, if that is not at /models.
_LISTING_PATHS = {"ollama": "/api/tags", "anthropic": "/v1/models?limit=1000", "gemini": "/models?pageSize=1000"}


async def _ask(endpoint: Endpoint, url: str, body: Json | None = None) -> Json | None:
    """Return the JSON object at a URL, or None. A redirect is not followed, since the key is for this address alone."""
    timeout = httpx.Timeout(_TIMEOUT_S, connect=_CONNECT_TIMEOUT_S)
    try:
        async with asyncio.timeout(_TIMEOUT_S), http_client(timeout=timeout) as client:
            response = await client.request("POST" if body else "GET", url, json=body, headers=endpoint.headers)
            data = response.raise_for_status().json()
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, TimeoutError):
        return None
    return data if isinstance(data, dict) else None


async def _listing(endpoint: Endpoint) -> list[Json] | None:
    address = endpoint.address or endpoint.provider.usual_address
    if not address:
        return None
    data = await _ask(endpoint, address + _LISTING_PATHS.get(endpoint.provider.name, "/models"))
    if data is None:
        return None
    models = data.get("data") or data.get("models") or []
    return [model for model in models if isinstance(model, dict)]


async def chat_models(endpoint: Endpoint) -> list[str] | None:
    """List the server's models, except those for embeddings. Return None if it does not answer, or refuses."""
    listing = await _listing(endpoint)
    if listing is None:
        return None
    names = [str(model.get("id") or model.get("name")).removeprefix("models/") for model in listing]
    return [name for name in names if "embed" not in name.lower()]


async def is_ollama(endpoint: Endpoint) -> bool:
    """Tell whether a server is Ollama. Others give a version too, so Ollama's own list of models must also be there."""
    version = await _ask(endpoint, f"{_root(endpoint)}/api/version") or {}
    if "version" not in version:
        return False
    tags = await _ask(endpoint, f"{_root(endpoint)}/api/tags") or {}
    return "models" in tags


async def server_facts(endpoint: Endpoint) -> Facts:
    if endpoint.provider.name == "ollama":
        return await _ollama_facts(endpoint)
    facts = await _other_facts(endpoint)
    may_be_ollama = endpoint.address and not facts.window and not endpoint.provider.has_own_credentials
    if may_be_ollama and await is_ollama(endpoint):
        return replace(await _ollama_facts(endpoint.as_ollama()), is_ollama=True)
    return facts


async def _other_facts(endpoint: Endpoint) -> Facts:
    if endpoint.provider.name == "lmstudio":
        return await _lm_studio_facts(endpoint)
    if endpoint.compatible or endpoint.provider.name == "openrouter":
        return await _compatible_facts(endpoint)
    return Facts()


def _root(endpoint: Endpoint) -> str:
    return (endpoint.address or "").removesuffix("/v1")


def _first_count(*candidates: Any) -> int | None:
    return next((value for value in candidates if isinstance(value, int) and value > 0), None)


def _entry_of(endpoint: Endpoint, listing: list[Json]) -> Json:
    return next((model for model in listing if model.get("id") == endpoint.model), {})


async def _ollama_facts(endpoint: Endpoint) -> Facts:
    model = await _ask(endpoint, f"{endpoint.address}/api/show", {"model": endpoint.model}) or {}
    info = model.get("model_info") or {}
    window = _first_count(*(value for key, value in info.items() if key.endswith(".context_length")))
    capabilities = model.get("capabilities")
    if not capabilities:
        return Facts(window)
    return Facts(
        window,
        native_tools="tools" in capabilities,
        vision="vision" in capabilities,
        reasoning="thinking" in capabilities,
    )


async def _lm_studio_facts(endpoint: Endpoint) -> Facts:
    listing = await _ask(endpoint, f"{_root(endpoint)}/api/v0/models") or {}
    model = _entry_of(endpoint, listing.get("data", []))
    window = _first_count(model.get("loaded_context_length"))
    if "type" not in model:
        return Facts(window)
    return Facts(window, vision=model["type"] == "vlm")


async def _compatible_facts(endpoint: Endpoint) -> Facts:
    model = _entry_of(endpoint, await _listing(endpoint) or [])
    window = _first_count(model.get("max_model_len"), model.get("context_length"), model.get("context_window"))
    if window or not endpoint.compatible:
        return Facts(window)
    if model.get("owned_by") == "llamacpp":
        properties = await _ask(endpoint, f"{_root(endpoint)}/props") or {}
        return Facts(_first_count(properties.get("default_generation_settings", {}).get("n_ctx")))
    return Facts()
