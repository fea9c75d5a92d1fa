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
        return replace(request, verbatim=request.verbatim.with_reply_limit(tokens))
    limit_names = list(own_limits(request)) or ["max_tokens"]
    sampling = request.sampling | dict.fromkeys(limit_names, tokens)
    thinking = own_params(request).get("thinking")
    if isinstance(thinking, dict) and tokens <= thinking.get("budget_tokens", 0):
        if tokens > LEAST_THINKING_TOKENS:
            sampling["thinking"] = thinking | {"budget_tokens": tokens - 1}
        else:
            sampling["thinking"] = {"type": "disabled"}
    return replace(request, sampling=sampling)
