"""Nodes that ask which providers and models there are."""

from functools import partial

import httpx

from wakeline.config.network import http_client
from wakeline.config.providers import PROVIDERS
from wakeline.core.errors import UsageError
from wakeline.core.values import Json
from wakeline.engine.runtime import Runtime
from wakeline.providers.endpoint import endpoint_for
from wakeline.providers.servers import chat_models
from wakeline.workflows.definition.pin_values import as_names, as_text
from wakeline.workflows.execution.node_model import settings_for
from wakeline.workflows.interpreter.needs import Call, Needs, Work
from wakeline.workflows.nodes.node import Use, pure, step

_LOADING_S = 300


async def _models(provider: str, runtime: Runtime) -> Json:
    settings = settings_for(runtime, provider, "")
    try:
        endpoint = endpoint_for(settings, runtime.setup.config)
    except UsageError:
        return {"provider": settings.provider, "models": []}
    if endpoint.provider.name == "local" or endpoint.sign_in:
        return {"provider": settings.provider, "models": [endpoint.model]}
    lists_them = endpoint.provider.name in PROVIDERS and not endpoint.lacks_key
    return {"provider": settings.provider, "models": (lists_them and await chat_models(endpoint)) or []}


async def _providers(runtime: Runtime) -> Json:
    return {"providers": list(dict.fromkeys([*PROVIDERS, *runtime.setup.config.fields.providers]))}


@pure("provider_models", None)
def provider_models(use: Use) -> Needs[Json]:
    provider = as_text(use.setting("provider")).strip()
    allowed = as_names(use.get("allowed_models")) or as_names(use.node.config.get("allowedModels"))
    found = yield Work("models", partial(_models, provider), Call("list_models", {"provider": provider}))
    names = [name for name in found["models"] if not allowed or name in allowed or f"{provider}/{name}" in allowed]
    return {"provider": found["provider"], "models": names}


@pure("provider_catalog", None)
def provider_catalog(use: Use) -> Needs[Json]:
    allowed, known = as_names(use.get("allowed_providers")), (yield Work("models", _providers))["providers"]
    return {"providers": [name for name in known if not allowed or name in allowed]}


@pure("model_catalog", None)
def model_catalog(use: Use) -> Needs[Json]:
    found = yield from provider_models(use)
    return found | (yield from provider_catalog(use)) | {"model": next(iter(found["models"]), "")}


async def _residency(operation: str, provider: str, model: str, runtime: Runtime) -> Json:
    endpoint = endpoint_for(settings_for(runtime, provider, model), runtime.setup.config)
    if endpoint.provider.name != "ollama":
        return {"success": False, "error": "Only Ollama's models can be loaded and unloaded.", "models": []}
    try:
        async with http_client(base_url=endpoint.address, headers=endpoint.headers, timeout=_LOADING_S) as client:
            if operation in ("load", "unload"):
                body = {"model": endpoint.model} | ({"keep_alive": 0} if operation == "unload" else {})
                (await client.post("/api/generate", json=body)).raise_for_status()
            loaded = [each["name"] for each in (await client.get("/api/ps")).raise_for_status().json()["models"]]
    except (httpx.HTTPError, ValueError, LookupError, TypeError) as error:
        return {"success": False, "error": f"Ollama did not do it: {error}", "models": []}
    return {"success": True, "error": None, "models": loaded}


@step("model_residency")
def model_residency(use: Use) -> Needs[Json]:
    operation, provider, model = (as_text(use.setting(pin)).strip() for pin in ("operation", "provider", "model"))
    call = Call("model_residency", {"operation": operation, "provider": provider, "model": model})
    result = yield Work("models", partial(_residency, operation, provider, model), call)
    return dict(result, result=result)
