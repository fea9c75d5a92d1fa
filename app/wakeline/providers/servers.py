"""Asking a model server about itself. None of this calls a model."""

import asyncio
from dataclasses import replace
from typing import Any

import httpx

from wakeline.config.network import http_client
from wakeline.core.values import Json
from wakeline.providers.endpoint import Endpoint
from wakeline.providers.protocol import Facts


async def _ask(endpoint: Endpoint, url: str, body: Json | None = None) -> Json | None:
    """A redirect is not followed, since the key is for this address alone."""
    try:
        async with asyncio.timeout(5), http_client(timeout=httpx.Timeout(5, connect=2)) as client:
            response = await client.request("POST" if body else "GET", url, json=body, headers=endpoint.headers)
            data = response.raise_for_status().json()
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, TimeoutError):
        return None
    return data if isinstance(data, dict) else None


async def _listing(endpoint: Endpoint) -> list[Json] | None:
    address = endpoint.address or endpoint.provider.usual_address
    paths = {"ollama": "/api/tags", "anthropic": "/v1/models?limit=1000", "gemini": "/models?pageSize=1000"}
    data = await _ask(endpoint, address + paths.get(endpoint.provider.name, "/models")) if address else None
    if data is None:
        return None
    return [item for item in data.get("data") or data.get("models") or [] if isinstance(item, dict)]


async def chat_models(endpoint: Endpoint) -> list[str] | None:
    """None when the server does not answer, or refuses."""
    listing = await _listing(endpoint)
    names = [str(item.get("id") or item.get("name")).removeprefix("models/") for item in listing or []]
    return None if listing is None else [name for name in names if "embed" not in name.lower()]


async def is_ollama(endpoint: Endpoint) -> bool:
    """Other servers have a version there too, so Ollama's own list of models must be there as well."""
    if "version" not in (await _ask(endpoint, f"{_root(endpoint)}/api/version") or {}):
        return False
    return "models" in (await _ask(endpoint, f"{_root(endpoint)}/api/tags") or {})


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


def _tokens(*candidates: Any) -> int | None:
    return next((value for value in candidates if isinstance(value, int) and value > 0), None)


async def _ollama_facts(endpoint: Endpoint) -> Facts:
    shown = await _ask(endpoint, f"{endpoint.address}/api/show", {"model": endpoint.model}) or {}
    lengths = [value for key, value in (shown.get("model_info") or {}).items() if key.endswith(".context_length")]
    if not (can := shown.get("capabilities")):
        return Facts(_tokens(*lengths))
    return Facts(_tokens(*lengths), "tools" in can, "vision" in can, "thinking" in can)


async def _lm_studio_facts(endpoint: Endpoint) -> Facts:
    listing = await _ask(endpoint, f"{_root(endpoint)}/api/v0/models") or {}
    model: Json = next((item for item in listing.get("data", []) if item.get("id") == endpoint.model), {})
    return Facts(
        _tokens(model.get("loaded_context_length")), vision=model["type"] == "vlm" if "type" in model else None
    )


async def _compatible_facts(endpoint: Endpoint) -> Facts:
    listing = await _listing(endpoint)
    model: Json = next((item for item in listing or [] if item.get("id") == endpoint.model), {})
    window = _tokens(model.get("max_model_len"), model.get("context_length"), model.get("context_window"))
    if window or not endpoint.compatible:
        return Facts(window)
    if model.get("owned_by") == "llamacpp":
        properties = await _ask(endpoint, f"{_root(endpoint)}/props") or {}
        return Facts(_tokens(properties.get("default_generation_settings", {}).get("n_ctx")))
    return Facts()
