"""What this gateway has: tools, models, a GPU."""

import asyncio
from dataclasses import replace

from starlette.requests import Request

from wakeline.config.model_names import choose_model
from wakeline.config.providers import PROVIDERS, canonical
from wakeline.config.settings import resolve_settings
from wakeline.core.text import one_line
from wakeline.core.values import Json, Settings
from wakeline.gateway.http import RefusalError, field, route, switch
from wakeline.gateway.hub import Hub
from wakeline.host.models.availability import available, survey
from wakeline.host.models.gpu import read_driver
from wakeline.providers.endpoint import endpoint_for
from wakeline.providers.profile import find_profile
from wakeline.providers.protocol import ModelError
from wakeline.tools.registry import TOOLS


def _defaults(hub: Hub) -> Settings:
    return resolve_settings(hub.host.launch.flags, hub.project.config)


def _names(hub: Hub) -> list[str]:
    return list(
        dict.fromkeys(filter(None, [*PROVIDERS, *hub.project.config.fields.providers, _defaults(hub).provider]))
    )


async def tools(hub: Hub, _: Request) -> Json:
    mode = "local" if _defaults(hub).approvals == "auto" else "approval"
    return {"items": [tool.schema()["function"] for tool in TOOLS.values()], "tool_mode": mode}


async def providers(hub: Hub, request: Request) -> Json:
    settings, items = _defaults(hub), [{"name": name} for name in _names(hub)]
    if switch(request.query_params, "include_models"):
        items = [{"name": each["provider"], **each} for each in await survey(settings, hub.project.config)]
    return {"items": items, "default_provider": settings.provider or None, "default_model": settings.model or None}


async def models(hub: Hub, request: Request) -> Json:
    if (name := canonical(request.path_params["provider"])) not in _names(hub):
        raise RefusalError(404, f"There is no provider {one_line(name)!r}.")
    settings = _defaults(hub)
    return await available(settings if name == settings.provider else Settings(name), hub.project.config)


async def capabilities(hub: Hub, request: Request) -> Json:
    name, config, usual = field(request.query_params, "model_name", str), hub.project.config, _defaults(hub)
    settings = choose_model(replace(usual, provider=usual.provider or "ollama"), None, name, config, usual.base_url)
    endpoint = endpoint_for(settings, config)
    try:
        if endpoint.provider.name == "local":  # Asking would download it.
            return {"model": name, "capabilities": {}}
        profile, _ = await find_profile(endpoint, -1, hub.host.worker, lambda _: None)
    except ModelError:
        return {"model": name, "capabilities": {}}
    found = {"max_tokens": profile.window, "vision_support": profile.vision, "thinking_support": profile.reasoning}
    return {"model": name, "capabilities": found | {"tool_support": "native" if profile.native_tools else "prompted"}}


async def gpu(_: Hub, __: Request) -> Json:
    if not (reading := await asyncio.to_thread(read_driver)).gpus:
        return {"supported": False, "reason": reading.problem}
    gpus = [{"index": at, "name": name, "utilization_gpu_pct": busy} for at, (name, busy) in enumerate(reading.gpus)]
    return {"supported": True, "source": "nvml", "utilization_gpu_pct": reading.percent, "gpus": gpus}


ROUTES = (
    route("GET", "/discovery/tools", tools),
    route("GET", "/discovery/providers", providers),
    route("GET", "/discovery/providers/{provider}/models", models),
    route("GET", "/discovery/models/capabilities", capabilities),
    route("GET", "/host/metrics/gpu", gpu),
)
