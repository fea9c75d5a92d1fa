"""The table of node types, and the decorators that fill it. `interpreter/node_type.py` says what a node type is."""

from collections.abc import Callable
from typing import Any, TypeVar

from wakeline.workflows.interpreter.node_type import NodeContext, NodeType

F = TypeVar("F", bound=Callable[[NodeContext], Any])

NODES: dict[str, NodeType] = {}


def pure_node(*names: str, output: str | None = "result") -> Callable[[F], F]:
    """Register a pure node. It returns the value of its `output` pin or, if that is None, all its outputs."""

    def register(function: F) -> F:
        NODES.update(dict.fromkeys(names, NodeType(function, is_exec=False, output=output)))
        return function

    return register


def exec_node(*names: str) -> Callable[[F], F]:
    """Register an exec node. It returns its outputs, or a `Done`."""

    def register(function: F) -> F:
        NODES.update(dict.fromkeys(names, NodeType(function, is_exec=True)))
        return function

    return register
