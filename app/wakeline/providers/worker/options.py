"""The arguments of a litellm call."""

import re

from wakeline.core.values import SMALL_WINDOW, Json
from wakeline.providers.endpoint import Endpoint
from wakeline.providers.protocol import Complete
from wakeline.providers.worker.access import access_options
from wakeline.providers.worker.exchange import TIMEOUT

_ROUTES_TO_CLAUDE = ("openrouter", "bedrock", "vertex_ai")
_TASK_BUDGET_BETA = "task-budgets-2026-03-13"


def call_options(request: Complete) -> Json:
    """Return the arguments for a request. Config's params overrule ours, and a flow node's overrule both."""
    endpoint = request.endpoint
    provider = endpoint.provider
    options: Json = {
        "model": _litellm_name(endpoint),
        "messages": _with_cache_markers(request.messages) if _wants_markers(request) else request.messages,
        **access_options(endpoint),
        "stream": True,
        "stream_options": {"include_usage": True},
        "timeout": TIMEOUT.read,
    }
    if request.tools:
        options["tools"] = _tools(request)
    if request.effort:
        options["reasoning_effort"] = "none" if request.effort == "off" else request.effort
        if endpoint.compatible or provider.name in ("lmstudio", "openrouter"):
            options["allowed_openai_params"] = ["reasoning_effort"]  # litellm drops it for a model it does not know.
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
        _add_task_budget(options, request)
    return options | endpoint.declared.get("params", {}) | request.sampling


def _litellm_name(endpoint: Endpoint) -> str:
    if endpoint.provider.signs_in:
        # ChatGPT speaks only the Responses API, which litellm would use only for the models that it lists.
        return f"{endpoint.provider.route}/responses/{endpoint.model}"
    return f"{endpoint.provider.route}/{endpoint.model}"


def _tools(request: Complete) -> list[Json]:
    endpoint = request.endpoint
    if endpoint.provider.signs_in or re.match(r"gpt-\d", endpoint.model):
        # The Responses API is strict unless told not to be, and its models then fill in every optional argument.
        return [tool | {"function": tool["function"] | {"strict": False}} for tool in request.tools]
    return request.tools


def _add_task_budget(options: Json, request: Complete) -> None:
    options["output_config"] = {"task_budget": {"type": "tokens", "total": request.task_budget_tokens}}
    if request.effort not in (None, "off"):  # Ours replaces the object in which litellm would have put the effort.
        options["output_config"]["effort"] = request.effort
    headers = options["extra_headers"]
    other_betas = headers.get("anthropic-beta")
    headers["anthropic-beta"] = f"{other_betas},{_TASK_BUDGET_BETA}" if other_betas else _TASK_BUDGET_BETA


def _wants_markers(request: Complete) -> bool:
    endpoint = request.endpoint
    if request.prompt_cache == "off":
        return False
    if request.prompt_cache == "on":
        return endpoint.provider.name != "gemini"  # Gemini would bill for the storage.
    route = endpoint.provider.route
    return route == "anthropic" or (route in _ROUTES_TO_CLAUDE and "claude" in endpoint.model)


def _with_cache_markers(messages: list[Json]) -> list[Json]:
    """Mark the system prompt and the last message, where the next request will find this one's cache."""
    ends = (0, len(messages) - 1)
    return [_marked(message) if index in ends else message for index, message in enumerate(messages)]


def _marked(message: Json) -> Json:
    marker = {"cache_control": {"type": "ephemeral"}}
    if isinstance(message["content"], list):
        *earlier, last = message["content"]
        return message | {"content": [*earlier, last | marker]}
    return message | marker
