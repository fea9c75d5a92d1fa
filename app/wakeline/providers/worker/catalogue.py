"""What litellm knows of a model: its window, its abilities and its price."""

import litellm

from wakeline.config.providers import PROVIDERS
from wakeline.core.values import Json
from wakeline.providers.endpoint import Endpoint
from wakeline.providers.protocol import Describe, Facts, ModelError
from wakeline.providers.worker import chatgpt, embedded


def entry(endpoint: Endpoint) -> Json:
    if endpoint.provider.free:  # litellm would ask the server at its default address
        return {}
    try:
        return dict(litellm.get_model_info(endpoint.model, endpoint.provider.route))
    except Exception:  # a plain Exception is how it says "not listed"
        return {}


async def describe(request: Describe) -> Facts:
    endpoint = request.endpoint
    if endpoint.provider.name == "local":
        return await embedded.prepare(endpoint.model)
    if endpoint.provider.name not in PROVIDERS:
        try:
            litellm.get_llm_provider(f"{endpoint.provider.route}/{endpoint.model}")
        except litellm.BadRequestError:
            raise ModelError(
                "no_provider",
                f"No provider is called {endpoint.provider.name!r}. Use one of {', '.join(PROVIDERS)}, "
                "one of litellm's, or an endpoint named in config.json.",
            ) from None
    if endpoint.sign_in:  # or looking it up would renew the token, in place and without our lock
        await chatgpt.access_token(endpoint)
    if not (listed := entry(endpoint)):
        return Facts()
    return Facts(
        listed.get("max_input_tokens"),
        listed.get("supports_function_calling"),
        bool(listed.get("supports_vision")),
        bool(listed.get("supports_reasoning")),
    )


def cost_usd(endpoint: Endpoint, usage: "litellm.Usage", cached_tokens: int) -> float | None:
    if price := endpoint.declared.get("price"):
        per_million = (
            (usage.prompt_tokens - cached_tokens) * price.get("input", 0)
            + cached_tokens * price.get("cachedInput", price.get("input", 0))
            + usage.completion_tokens * price.get("output", 0)
        )
        return float(per_million / 1e6)
    if endpoint.provider.free or endpoint.sign_in:
        return 0.0
    if endpoint.provider.name == "openrouter" and (billed := getattr(usage, "cost", None)) is not None:
        return float(billed)
    if not entry(endpoint):
        return None
    costs = litellm.cost_per_token(endpoint.model, custom_llm_provider=endpoint.provider.route, usage_object=usage)
    return float(sum(costs))
