"""The user's commands that run around tool calls and at the end of a turn, as config gives them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast, get_args

from wakeline.core.errors import UsageError
from wakeline.core.values import HookPoint

_FIELDS = ("command", "tool", "timeout")
_LONGEST_S = 3600


@dataclass(frozen=True, slots=True)
class Hook:
    point: HookPoint
    command: str
    tools: tuple[str, ...] = ("*",)
    timeout_s: float = 60


def read_hooks(given: Any, file: Path) -> list[Hook]:
    """Raises UsageError, because a hook that was meant to block must not be skipped."""
    points = get_args(HookPoint)
    if not isinstance(given, dict) or given.keys() - set(points):
        raise UsageError(f"{file}: hooks must be an object with any of {', '.join(points)}.")
    return [
        _hook(cast(HookPoint, point), entry, f"{file}: hooks.{point}")
        for point, entries in given.items()
        for entry in (entries if isinstance(entries, list) else [entries])
    ]


def _hook(point: HookPoint, entry: Any, place: str) -> Hook:
    entry = {"command": entry} if isinstance(entry, str) else entry
    if not isinstance(entry, dict) or not isinstance(entry.get("command"), str) or not entry["command"].strip():
        raise UsageError(f'{place} needs a "command", as text.')
    if stray := next((name for name in entry if name not in _FIELDS and name not in ("name", "description")), None):
        raise UsageError(f'{place} has "{stray}", but a hook has only {", ".join(_FIELDS)}.')
    tools, seconds = entry.get("tool", "*"), entry.get("timeout", 60)
    tools = tools.split("|") if isinstance(tools, str) else tools
    if not isinstance(tools, list) or not all(isinstance(each, str) and each.strip() for each in tools):
        raise UsageError(f'{place} needs "tool" as a name, or a list of names.')
    if type(seconds) not in (int, float) or not 0 < seconds <= _LONGEST_S:
        raise UsageError(f'{place} needs "timeout" in seconds, up to {_LONGEST_S}.')
    return Hook(point, entry["command"], tuple(each.strip() for each in tools), seconds)
