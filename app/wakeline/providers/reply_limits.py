"""Limiting the length of a reply, its reasoning included."""

from dataclasses import replace

from wakeline.core.values import Json
from wakeline.providers.protocol import Complete

_LIMIT_NAMES = ("max_tokens", "max_completion_tokens")
SAFE_LIMIT_TOKENS = 4096  # Every server takes a limit this low, so a refusal of it has some other cause.
LEAST_THINKING_TOKENS = 1024  # Claude refuses a lower budget, and a limit that is no higher than its budget.


def own_params(request: Complete) -> Json:
    """Return the parameters that config or a flow's node has set."""
    return {**request.endpoint.declared.get("params", {}), **request.sampling}


def own_limits(request: Complete) -> dict[str, int]:
    """Return the limits that config or a flow's node has set, by their names."""
    if request.verbatim:
        limit = request.verbatim.reply_limit
        return {"max_tokens": limit} if limit else {}
    params = own_params(request)
    return {name: params[name] for name in _LIMIT_NAMES if isinstance(params.get(name), int)}


def with_reply_limit(request: Complete, tokens: int) -> Complete:
    """Return the request with its reply limited to so many tokens, and a budget for thinking lowered to fit in them."""
    if request.verbatim:
        verbatim = request.verbatim.with_reply_limit(tokens)
        data = verbatim.data
        return replace(request, verbatim=verbatim.with_data(data | _thinking_within(tokens, data)))
    limit_names = list(own_limits(request)) or ["max_tokens"]
    limits = dict.fromkeys(limit_names, tokens)
    return replace(request, sampling=request.sampling | limits | _thinking_within(tokens, own_params(request)))


def _thinking_within(tokens: int, params: Json) -> Json:
    """Return the `thinking` parameter that must replace the one among these, if its budget is too high."""
    thinking = params.get("thinking")
    if not isinstance(thinking, dict):
        return {}
    budget = thinking.get("budget_tokens")
    if not isinstance(budget, int) or budget < tokens:
        return {}
    if tokens > LEAST_THINKING_TOKENS:
        return {"thinking": thinking | {"budget_tokens": tokens - 1}}
    return {"thinking": {"type": "disabled"}}
