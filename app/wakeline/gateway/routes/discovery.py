"""What this gateway has: tools, models, a GPU."""

import asyncio
from dataclasses import asdict

from starlette.requests import Request

from wakeline.config.models.providers import canonical
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.gateway.http import RefusalError, field, flag
from wakeline.gateway.routes.endpoint import route
from wakeline.gateway.sessions.hub import Hub
from wakeline.host.models.gpu import read_driver


async def list_tools(hub: Hub, _: Request) -> Json:
    capabilities = hub.workspace.capabilities
    mode = "local" if capabilities.defaults.approvals == "auto" else "approval"
    return {"items": capabilities.tool_schemas, "tool_mode": mode}


async def list_providers(hub: Hub, request: Request) -> Json:
    capabilities = hub.workspace.capabilities
    if flag(request.query_params, "include_models"):
        items = [{"name": entry.provider, **asdict(entry)} for entry in await capabilities.all_models()]
    else:
        items = [{"name": name} for name in capabilities.provider_names]
    defaults = capabilities.defaults
    return {"items": items, "default_provider": defaults.provider or None, "default_model": defaults.model or None}


async def list_models(hub: Hub, request: Request) -> Json:
    capabilities = hub.workspace.capabilities
    name = canonical(request.path_params["provider"])
    if name not in capabilities.provider_names:
        raise RefusalError(404, f"There is no provider {one_line(name)!r}.")
    return asdict(await capabilities.models_of(name))


async def get_capabilities(hub: Hub, request: Request) -> Json:
    name = field(request.query_params, "model_name", str)
    known = await hub.workspace.capabilities.capabilities(name)
    if not known:
        return {"model": name, "capabilities": {}}
    described = {
        "max_tokens": known.window_tokens,
        "vision_support": known.vision,
        "thinking_support": known.reasoning,
        "tool_support": "native" if known.native_tools else "prompted",
    }
    return {"model": name, "capabilities": described}


async def get_gpu_use(_: Hub, __: Request) -> Json:
    reading = await asyncio.to_thread(read_driver)
    if not reading.gpus:
        return {"supported": False, "reason": reading.problem}
    gpus = [
        {"index": index, "name": name, "utilization_gpu_pct": busy} for index, (name, busy) in enumerate(reading.gpus)
    ]
    return {"supported": True, "source": "nvml", "utilization_gpu_pct": reading.percent, "gpus": gpus}


ROUTES = (
    route("GET", "/discovery/tools", list_tools),
    route("GET", "/discovery/providers", list_providers),
    route("GET", "/discovery/providers/{provider}/models", list_models),
    route("GET", "/discovery/models/capabilities", get_capabilities),
    route("GET", "/host/metrics/gpu", get_gpu_use),
)
