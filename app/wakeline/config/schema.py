"""The fields of config.json, and the check that each value is of its kind."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

from wakeline.core.values import Approvals, Effort, PromptCache


@dataclass(frozen=True, slots=True)
class Kind:
    described: str
    accepts: Callable[[Any], bool]


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value) and value >= 0


def _is_whole(value: Any) -> bool:
    return _is_amount(value) and value == int(value)


def _one_of(*choices: str) -> Kind:
    return Kind("one of " + ", ".join(choices), lambda value: value in choices)


TEXT = Kind("text", lambda value: isinstance(value, str))
SWITCH = Kind("true or false", lambda value: isinstance(value, bool))
COUNT = Kind("a whole number, 1 or more", lambda value: _is_whole(value) and value >= 1)
WINDOW = Kind("a whole number, 1024 or more", lambda value: _is_whole(value) and value >= 1024)

# Each is a field of Settings, with its name in config.json; its variable and flag are spelled like the field.
SETTINGS = {
    "agent": ("agent", TEXT),
    "approvals": ("approvals", _one_of(*get_args(Approvals))),
    "effort": ("effort", _one_of(*get_args(Effort))),
    "prompt_cache": ("promptCache", _one_of(*get_args(PromptCache))),
    "max_iterations": ("maxIterations", COUNT),
    "max_tokens": ("maxTokens", Kind("-1 or a whole number, 1024 or more", lambda n: n == -1 or WINDOW.accepts(n))),
    "max_messages": ("maxMessages", Kind("-1 or a whole number, 1 or more", lambda n: n == -1 or COUNT.accepts(n))),
    "plan": ("plan", SWITCH),
    "review": ("review", SWITCH),
    "review_max_rounds": ("reviewMaxRounds", COUNT),
    "system_prompt": ("systemPrompt", TEXT),
    "files_keep": ("filesKeep", SWITCH),
    "sandbox": ("sandbox", SWITCH),
    "executor": ("executor", TEXT),
}
