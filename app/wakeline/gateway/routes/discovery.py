"""What this gateway has: tools, models, a GPU."""

import asyncio
from dataclasses import asdict

from starlette.requests import Request

from wakeline.config.models.providers import canonical
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.gateway.http import RefusalError, field, switch
from wakeline.gateway.hub import Hub
from wakeline.gateway.routing import route
from wakeline.host.models.gpu import read_driver


async def tools(hub: Hub, _: Request) -> Json:
    offering = hub.workspace.offering
    mode = "local" if offering.defaults.approvals == "auto" else "approval"
    return {"items": offering.tool_schemas, "tool_mode": mode}


async def providers(hub: Hub, request: Request) -> Json:
    offering = hub.workspace.offering
    if switch(request.query_params, "include_models"):
        items = [{"name": entry.provider, **asdict(entry)} for entry in await offering.all_models()]
    else:
        items = [{"name": name} for name in offering.provider_names]
    defaults = offering.defaults
    return {"items": items, "default_provider": defaults.provider or None, "default_model": defaults.model or None}


async def models(hub: Hub, request: Request) -> Json:
    offering = hub.workspace.offering
    name = canonical(request.path_params["provider"])
    if name not in offering.provider_names:
        raise RefusalError(404, f"There is no provider {one_line(name)!r}.")
    return asdict(await offering.models_of(name))


async def capabilities(hub: Hub, request: Request) -> Json:
    name = field(request.query_params, "model_name", str)
    known = await hub.workspace.offering.capabilities(name)
    if not known:
        return {"model": name, "capabilities": {}}
    described = {
        "max_tokens": known.window_tokens,
        "vision_support": known.vision,
        "thinking_support": known.reasoning,
        "tool_support": "native" if known.native_tools else "prompted",
    }
    return {"model": name, "capabilities": described}


async def gpu(_: Hub, __: Request) -> Json:
    reading = await asyncio.to_thread(read_driver)
    if not reading.gpus:
        return {"supported": False, "reason": reading.problem}
    gpus = [
        {"index": index, "name": name, "utilization_gpu_pct": busy} for index, (name, busy) in enumerate(reading.gpus)
    ]
    return {"supported": True, "source": "nvml", "utilization_gpu_pct": reading.percent, "gpus": gpus}


ROUTES = (
    route("GET", "/discovery/tools", tools),
    route("GET", "/discovery/providers", providers),
    route("GET", "/discovery/providers/{provider}/models", models),
    route("GET", "/discovery/models/capabilities", capabilities),
    route("GET", "/host/metrics/gpu", gpu),
)
