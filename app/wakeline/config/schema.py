"""The fields of config.json, and the check that each value is of its kind."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

from wakeline.core.values import Approvals, Effort, Json, PromptCache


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
AMOUNT = Kind("a number, 0 or more", _is_amount)
WHOLE = Kind("a whole number, 0 or more", _is_whole)
OBJECT = Kind("an object", lambda value: isinstance(value, dict))
TEXTS = Kind("a list of texts", lambda value: isinstance(value, list) and all(isinstance(x, str) for x in value))
COLOUR = Kind("a colour such as #7aa2f7", lambda x: isinstance(x, str) and bool(re.fullmatch("#?[0-9a-fA-F]{6}", x)))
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

_MODEL: Json = {
    "window": WINDOW,
    "price": {"input": AMOUNT, "output": AMOUNT, "cachedInput": AMOUNT},
    "params": OBJECT,
    "nativeTools": SWITCH,
    "vision": SWITCH,
}
_ADDRESS: Json = {"type": TEXT, "baseURL": TEXT, "apiKey": TEXT, "apiKeyEnv": TEXT, "headers": {"*": TEXT}}
SCHEMA: Json = {
    "providers": {"*": {**_ADDRESS, "model": TEXT, **_MODEL, "models": {"*": _MODEL}}},
    "roles": {"*": TEXT},
    "budgets": {
        "turnSoftInputTokens": WHOLE,
        "turnHardInputTokens": WHOLE,
        "maxAutoContinues": WHOLE,
        "compactAtInputTokens": WHOLE,
        "nativeTaskBudgetTokens": WHOLE,
        "turnCostUsd": AMOUNT,
    },
    "port": WHOLE,
    "recentWorkspaces": TEXTS,
    "mcpServers": OBJECT,
    "mcpDisabled": TEXTS,
    "hooks": Kind("hooks", lambda _: True),  # `read_hooks` checks them
    "searxngURL": TEXT,
    "disabledRules": TEXTS,
    "passEnv": TEXTS,
    "theme": TEXT,
    "themeColors": {"primary": COLOUR, "secondary": COLOUR, "surface": COLOUR, "muted": COLOUR},
    "bell": SWITCH,
    "check": TEXT,
    **dict(SETTINGS.values()),
}


def checked(data: Json, schema: Json, complain: Callable[[str], None], prefix: str = "") -> Json:
    """The known fields whose values are right. Unknown fields are harmless, but a likely misspelling is named."""
    good: Json = {}
    for name, value in data.items():
        expected = schema.get(name, schema.get("*"))
        if expected is None:
            from difflib import get_close_matches

            for meant in get_close_matches(name.lower(), {key.lower() for key in schema}, 1, 0.85):
                right = next(key for key in schema if key.lower() == meant)
                complain(f"{prefix}{name} is not a setting. Did you mean {right}?")
        elif value is None:
            continue
        elif isinstance(expected, dict) and isinstance(value, dict):
            good[name] = checked(value, expected, complain, f"{prefix}{name}.")
        elif isinstance(expected, Kind) and expected.accepts(value):
            good[name] = int(value) if isinstance(value, float) and value.is_integer() else value
        else:
            kind = expected if isinstance(expected, Kind) else OBJECT
            complain(f"{prefix}{name} must be {kind.described}, so it is ignored.")
    return good
