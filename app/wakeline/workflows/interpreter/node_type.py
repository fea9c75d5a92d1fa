"""What a node type is: a function that takes a `NodeContext`.

A function that needs something from outside is a generator. It must do nothing else that could differ from one time to
the next, since a resumed run calls it again.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from wakeline.core.json_values import as_text
from wakeline.core.values import Json
from wakeline.workflows.definition.graph import EXEC_OUT, Node
from wakeline.workflows.interpreter.needs import Needs
from wakeline.workflows.interpreter.pin_values import as_number
from wakeline.workflows.interpreter.run_state import RunState


@dataclass(slots=True)
class NodeContext:
    """A node, with the values that its pins have this time."""

    node: Node
    pins: Json
    run: RunState
    read_pins: Callable[[Node], Needs[Json]]  # for a node that needs fresh values while it runs

    def get(self, pin: str, default: Any = None) -> Any:
        value = self.pins.get(pin)
        return default if value is None else value

    def text(self, pin: str, default: str = "") -> str:
        return as_text(self.get(pin, default))

    def number(self, pin: str, default: float = 0) -> float:
        """Return the pin as a number. An absent pin gives the default, and a null one is an error."""
        return as_number(self.pins.get(pin, default), pin)

    def optional_integer(self, pin: str) -> int | None:
        return None if self.get(pin) is None else int(self.number(pin))

    def setting(self, pin: str, default: Any = None, *, saved_as: str = "") -> Any:
        """Return the pin if it has a value, or else what the node's config holds."""
        for value in (self.pins.get(pin), self.node.config.get(saved_as or pin)):
            if value is not None and value != "":
                return value
        return default

    def text_setting(self, pin: str, default: str = "") -> str:
        return as_text(self.setting(pin, default))

    def integer_setting(self, pin: str, default: int = 0) -> int:
        return int(as_number(self.setting(pin, default), pin))

    @property
    def listed(self) -> Json:
        """Return the node's own pins that are present, in their order, without the rest of the carry."""
        return {pin: self.pins[pin] for pin in self.node.inputs if pin in self.pins}

    def with_pins(self, pins: Json) -> "NodeContext":
        return replace(self, pins=pins)


@dataclass(slots=True)
class Done:
    """The result of an exec node that has more to say than its outputs."""

    outputs: Json
    next: str = EXEC_OUT  # the handle to follow; empty ends the chain
    carry: Any = None  # with None, the carry stays as it is
    last: Json | None = None  # the run's output if nothing follows, where that is not `outputs`
    ends_run: bool = False


@dataclass(frozen=True, slots=True)
class NodeType:
    function: Callable[[NodeContext], Any]
    is_exec: bool
    output: str | None = None  # the one pin that gets what the function returns; with None it returns them all
