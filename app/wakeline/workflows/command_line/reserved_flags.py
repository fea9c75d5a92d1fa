"""Keeping wakeline's own flags, and misspellings of them, from being taken for a flow's inputs."""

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
_LEAST_SIMILARITY = 0.8


def _flag_meant(name: str) -> str | None:
    """Return the flag of ours that the name seems to be a mistake for, if there is one."""
    spelling = name.lower().replace("_", "-")
    if spelling in _MISTAKEN_FOR:
        return _MISTAKEN_FOR[spelling]
    if similar := get_close_matches(spelling, _FLAGS, n=1, cutoff=_LEAST_SIMILARITY):
        return similar[0]
    anagrams = (flag for flag in sorted(_FLAGS) if sorted(flag) == sorted(spelling))
    return next(anagrams, None)


def refuse_if_ours(flag: str, pins: Sequence[str], advice: str) -> None:
    """Raise UsageError for a flag of ours that this command has not applied, or a misspelt one that is no pin."""
    name = flag.lstrip("-")
    as_an_input = f"If it is an input, give it as NAME=VALUE: {name}=…"
    is_pin = name in pins or name.replace("-", "_") in pins
    if name in _FLAGS and not (is_pin and name in _ALSO_PINS):
        raise UsageError(f"{flag} is one of wakeline's flags, and does not apply here. {advice}{as_an_input}")
    if not is_pin and (meant := _flag_meant(name)):
        raise UsageError(f"There is no flag {flag}. Did you mean --{meant}? {as_an_input}")
