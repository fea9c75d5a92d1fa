"""Limiting the length of a reply, its reasoning included."""

from dataclasses import replace

from wakeline.core.values import Effort, Json
from wakeline.providers.protocol import Complete

_LIMIT_NAMES = ("max_tokens", "max_completion_tokens")
# For Claude, litellm turns an effort into this many tokens of thinking. A limit no higher than that is refused.
_THINKING_TOKENS: dict[Effort, int] = {"high": 4096, "medium": 2048, "low": 1024}


def own_limits(request: Complete) -> dict[str, int]:
    """Give the limits that config or a flow's node has set, by their names."""
    given = _given(request)
    return {name: given[name] for name in _LIMIT_NAMES if isinstance(given.get(name), int)}


def with_reply_limit(request: Complete, tokens: int) -> Complete:
    sampling = request.sampling | dict.fromkeys(own_limits(request) or ["max_tokens"], tokens)
    effort, thinking = request.effort, _given(request).get("thinking")
    if "claude" in request.endpoint.model and effort and tokens <= _THINKING_TOKENS.get(effort, 0):
        effort = next((lower for lower, needs in _THINKING_TOKENS.items() if needs < tokens), "off")
    if isinstance(thinking, dict) and tokens <= thinking.get("budget_tokens", 0):
        has_room = tokens > _THINKING_TOKENS["low"]
        sampling["thinking"] = thinking | {"budget_tokens": tokens - 1} if has_room else {"type": "disabled"}
    return replace(request, effort=effort, sampling=sampling)


def _given(request: Complete) -> Json:
    return {**request.endpoint.declared.get("params", {}), **request.sampling}
