"""The arguments of a litellm call."""

import re

from wakeline.core.values import SMALL_WINDOW, Json
from wakeline.providers.protocol import Complete
from wakeline.providers.worker.access import access_options
from wakeline.providers.worker.exchange import TIMEOUT

_MARKER_ROUTES = ("anthropic", "openrouter", "bedrock", "vertex_ai")
_TASK_BUDGET_BETA = "task-budgets-2026-03-13"


def call_options(request: Complete) -> Json:
    endpoint, provider = request.endpoint, request.endpoint.provider
    options: Json = {
        # ChatGPT speaks only the Responses API, which litellm would use only for the models that it lists.
        "model": f"{provider.route}/{'responses/' * provider.signs_in}{endpoint.model}",
        "messages": _with_cache_markers(request.messages) if _wants_markers(request) else request.messages,
        **access_options(endpoint),
        "stream": True,
        "stream_options": {"include_usage": True},
        "timeout": TIMEOUT.read,
    }
    if request.tools and (provider.signs_in or re.match(r"gpt-\d", endpoint.model)):
        # The Responses API is strict unless told not to be, and its models then fill in every optional argument.
        options["tools"] = [each | {"function": each["function"] | {"strict": False}} for each in request.tools]
    elif request.tools:
        options["tools"] = request.tools
    if request.effort:
        options["reasoning_effort"] = "none" if request.effort == "off" else request.effort
        if endpoint.compatible or provider.name in ("lmstudio", "openrouter"):
            options["allowed_openai_params"] = ["reasoning_effort"]  # litellm drops it for a model it does not know
    if provider.name in ("ollama", "local"):
        # A small model that starts repeating itself never stops.
        options["max_tokens"] = request.short_reply_tokens or request.window // 2
    if provider.name == "ollama":
        options["num_ctx"] = request.window
        if not request.tools and request.window <= SMALL_WINDOW:
            # With Ollama's defaults a small model garbles calls, and code that it has to copy.
            options |= {"temperature": 0.1, "repeat_penalty": 1.0}
    if provider.name == "openai" and request.prompt_cache != "off" and not endpoint.compatible:
        options["prompt_cache_key"] = request.session_id
    if provider.name == "anthropic" and request.task_budget_tokens:
        options["output_config"] = {"task_budget": {"type": "tokens", "total": request.task_budget_tokens}}
        if request.effort not in (None, "off"):  # ours replaces the object in which litellm would have put it
            options["output_config"]["effort"] = request.effort
        betas = [options["extra_headers"].get("anthropic-beta"), _TASK_BUDGET_BETA]
        options["extra_headers"]["anthropic-beta"] = ",".join(filter(None, betas))
    params: Json = endpoint.declared.get("params", {})
    return options | params | request.sampling


def _wants_markers(request: Complete) -> bool:
    if request.prompt_cache != "auto":
        return request.prompt_cache == "on" and request.endpoint.provider.name != "gemini"  # it would bill storage
    route = request.endpoint.provider.route
    return route == "anthropic" or (route in _MARKER_ROUTES and "claude" in request.endpoint.model)


def _with_cache_markers(messages: list[Json]) -> list[Json]:
    """On the system prompt and on the end, where the next request will find this one's cache."""

    def marked(message: Json) -> Json:
        marker = {"cache_control": {"type": "ephemeral"}}
        if isinstance(message["content"], list):
            return message | {"content": [*message["content"][:-1], message["content"][-1] | marker]}
        return message | marker

    return [marked(each) if at in (0, len(messages) - 1) else each for at, each in enumerate(messages)]
