"""Asking the user for a yes or a no outside any turn."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Offer:
    """A question for yes or no."""

    title: str
    detail: str
    yes: str
    no: str


Confirm = Callable[[Offer], Awaitable[bool]]
