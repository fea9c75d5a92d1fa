"""Keeping wakeline's own flags, and slips for them, from being taken for a flow's inputs."""

from collections.abc import Sequence
from difflib import get_close_matches

from wakeline.core.errors import UsageError

_FLAGS = frozenset(
    {
        *("approvals", "auto-approve", "auto-accept", "accept-tools", "allow", "sandbox", "no-sandbox", "trust"),
        *("plan", "no-plan", "review", "no-review", "review-max-rounds", "executor", "agent", "max-iterations"),
        *("provider", "model", "base-url", "effort", "max-tokens", "prompt-cache", "resume", "continue"),
        *("workspace", "state-file", "no-state", "output", "no-color", "gateway-url", "gateway-token"),
        *("input-json", "input-file", "flows-dir", "verbosity", "wait-until", "no-follow", "session-id", "bundle-id"),
    }
)
# For a flow with such a pin, the input does what the flag would.
_ALSO_PINS = ("provider", "model", "max-iterations")
_MISTAKEN_FOR = {"strict": "approvals strict", "auto": "auto-approve", "approve": "auto-approve"}


def _resembled(spelling: str) -> str | None:
    with_letters_swapped = (flag for flag in sorted(_FLAGS) if sorted(flag) == sorted(spelling))
    return next(iter([*get_close_matches(spelling, _FLAGS, 1, 0.8), *with_letters_swapped]), None)


def refuse_if_ours(flag: str, pins: Sequence[str], advice: str) -> None:
    """Raise UsageError for a flag of ours that this command has not applied, or a slip for one that names no pin."""
    name = flag.lstrip("-")
    as_an_input = f"If it is an input, give it as NAME=VALUE: {name}=…"
    is_pin = name in pins or name.replace("-", "_") in pins
    if name in _FLAGS and not (is_pin and name in _ALSO_PINS):
        raise UsageError(f"{flag} is one of wakeline's flags, and does not apply here. {advice}{as_an_input}")
    spelling = name.lower().replace("_", "-")
    if not is_pin and (meant := _MISTAKEN_FOR.get(spelling) or _resembled(spelling)):
        raise UsageError(f"There is no flag {flag}. Did you mean --{meant}? {as_an_input}")
