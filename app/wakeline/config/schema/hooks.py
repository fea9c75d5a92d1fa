"""The user's commands that run around tool calls and at the end of a turn, as config gives them."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from wakeline.config.schema.validation import Model, Text, amount, listed, must_be
from wakeline.core.values import HookPoint

_LONGEST_S = 3600
_NonEmptyText = Annotated[Text, Field(min_length=1), must_be("text, and not empty")]


@dataclass(frozen=True, slots=True)
class Hook:
    point: HookPoint
    command: str
    tools: tuple[str, ...] = ("*",)
    timeout_s: float = 60


def _split_tool_names(value: Any) -> Any:
    return value.split("|") if isinstance(value, str) else value


class HookEntry(Model):
    """A shell command, and the tools that it runs for."""

    model_config = ConfigDict(extra="forbid")  # A misspelt field would change what the hook blocks.

    command: _NonEmptyText = Field(description="The shell command. It is given the facts as JSON on standard input.")
    tool: Annotated[
        list[_NonEmptyText],
        Field(min_length=1),
        BeforeValidator(_split_tool_names, json_schema_input_type=str | list[str]),
        must_be("a name, or a list of names"),
    ] = Field(default=["*"], description="The tools that it runs for, named as in a rule.")
    timeout: Annotated[float, Field(gt=0, le=_LONGEST_S), must_be(f"seconds, up to {_LONGEST_S}", amount)] = Field(
        default=60, description="The seconds that it may take."
    )
    name: Any = Field(default=None, description="A label, for whoever reads the file.")
    description: Any = Field(default=None, description="A note, for whoever reads the file.")


def _as_entries(value: Any) -> list[Any]:
    return [{"command": entry} if isinstance(entry, str) else entry for entry in listed(value)]


_Entries = Annotated[
    list[HookEntry], BeforeValidator(_as_entries, json_schema_input_type=list[HookEntry | str] | HookEntry | str)
]


class Hooks(Model):
    """Your own commands, which run around tool calls and at the end of a turn."""

    model_config = ConfigDict(extra="forbid")

    before_tool: _Entries = Field(default=[], description="Run before a call. Any exit code but 0 blocks it.")
    after_tool: _Entries = Field(default=[], description="Run after a call. The model sees their output.")
    turn_end: _Entries = Field(default=[], description="Run when a turn completes, fails or reaches a limit.")

    def in_order(self) -> tuple[Hook, ...]:
        by_point: dict[HookPoint, list[HookEntry]] = {
            "beforeTool": self.before_tool,
            "afterTool": self.after_tool,
            "turnEnd": self.turn_end,
        }
        return tuple(
            Hook(point=point, command=entry.command, tools=tuple(entry.tool), timeout_s=entry.timeout)
            for point, entries in by_point.items()
            for entry in entries
        )
