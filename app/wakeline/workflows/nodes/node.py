"""What a node type is: a function of a `Use`, and the decorator that registers it.

A function that needs something from outside is a generator. It must do nothing else that could differ from one time to
the next, since a resumed run calls it again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from wakeline.core.values import Json
from wakeline.workflows.definition.graph import Node
from wakeline.workflows.definition.pin_values import as_number, as_text

if TYPE_CHECKING:
    from wakeline.workflows.interpreter.flow_run import Run

F = TypeVar("F", bound=Callable[["Use"], Any])


@dataclass(slots=True)
class Use:
    """A node, as it runs once."""

    node: Node
    pins: Json
    run: "Run"

    def get(self, pin: str, default: Any = None) -> Any:
        return default if (value := self.pins.get(pin)) is None else value

    def text(self, pin: str, default: str = "") -> str:
        return as_text(self.get(pin, default))

    def number(self, pin: str, default: float = 0) -> float:
        """An absent pin gives the default, and a null one is an error."""
        return as_number(self.pins.get(pin, default), pin)

    def setting(self, pin: str, default: Any = None, *, saved_as: str = "") -> Any:
        """The pin if it has a value, or else the node's config."""
        values = self.pins.get(pin), self.node.config.get(saved_as or pin)
        return next((value for value in values if value is not None and value != ""), default)

    @property
    def listed(self) -> Json:
        """The pins that have something, in their order, without the rest of the carry."""
        return {pin: self.pins[pin] for pin in self.node.inputs if pin in self.pins}


@dataclass(slots=True)
class Done:
    """For an exec node that has more to say than its outputs."""

    outputs: Json
    next: str = "exec-out"  # empty ends the chain
    carry: Any = None  # if this is None, the carry stays
    last: Json | None = None  # the run's output if nothing follows, where that is not `outputs`
    ends_run: bool = False


@dataclass(frozen=True, slots=True)
class NodeType:
    function: Callable[[Use], Any]
    is_exec: bool
    output: str | None = None  # the one pin that gets what the function returns; with None it returns them all


NODES: dict[str, NodeType] = {}


def _registering(names: str, *details: Any) -> Callable[[F], F]:
    def register(function: F) -> F:
        NODES.update(dict.fromkeys(names.split(), NodeType(function, *details)))
        return function

    return register


def pure(names: str, output: str | None = "result") -> Callable[[F], F]:
    return _registering(names, False, output)


def step(names: str) -> Callable[[F], F]:
    """An exec node. It returns its outputs, or a `Done`."""
    return _registering(names, True)
