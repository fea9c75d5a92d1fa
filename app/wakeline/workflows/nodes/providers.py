"""Nodes that ask which providers and models there are, and that load and unload models."""

from functools import partial

from wakeline.core.json_values import as_names
from wakeline.core.values import Json
from wakeline.workflows.interpreter.needs import CallTool, Needs, Work
from wakeline.workflows.interpreter.node_type import NodeContext
from wakeline.workflows.nodes.registry import exec_node, pure_node
from wakeline.workflows.work import models


@pure_node("provider_models", output=None)
def provider_models(ctx: NodeContext) -> Needs[Json]:
    provider = ctx.text_setting("provider").strip()
    allowed = as_names(ctx.get("allowed_models")) or as_names(ctx.node.config.get("allowedModels"))
    call = CallTool("list_models", {"provider": provider})
    listing = yield Work("models", partial(models.list_models, provider), judged_as=call)
    names = [name for name in listing["models"] if not allowed or name in allowed or f"{provider}/{name}" in allowed]
    return {"provider": listing["provider"], "models": names}


@pure_node("provider_catalog", output=None)
def provider_catalog(ctx: NodeContext) -> Needs[Json]:
    allowed = as_names(ctx.get("allowed_providers"))
    listing = yield Work("models", models.list_providers)
    return {"providers": [name for name in listing["providers"] if not allowed or name in allowed]}


@pure_node("model_catalog", output=None)
def model_catalog(ctx: NodeContext) -> Needs[Json]:
    model_listing = yield from provider_models(ctx)
    provider_listing = yield from provider_catalog(ctx)
    return model_listing | provider_listing | {"model": next(iter(model_listing["models"]), "")}


@exec_node("model_residency")
def model_residency(ctx: NodeContext) -> Needs[Json]:
    operation = ctx.text_setting("operation").strip()
    provider = ctx.text_setting("provider").strip()
    model = ctx.text_setting("model").strip()
    call = CallTool("model_residency", {"operation": operation, "provider": provider, "model": model})
    result = yield Work("models", partial(models.change_residency, operation, provider, model), judged_as=call)
    return {**result, "result": result}
