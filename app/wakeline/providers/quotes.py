"""Asking the worker what a request would cost, before it is sent."""

from dataclasses import dataclass

from wakeline.providers.endpoint import Endpoint


@dataclass(frozen=True, slots=True)
class Quote:
    """Asks what a request would cost, and is answered by `Price`. Nothing is sent to the provider."""

    endpoint: Endpoint
    input_tokens: int


@dataclass(frozen=True, slots=True)
class Price:
    """The most that a request can cost. A part whose price nobody has given is None."""

    input_usd: float | None = None  # This is for all of the input, with no help from a cache.
    output_token_usd: float | None = None
    most_output_tokens: int | None = None  # The model cannot write more in one reply.
