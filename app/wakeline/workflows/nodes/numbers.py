"""Nodes for arithmetic, comparison and logic."""

import math
import operator
from collections.abc import Callable
from typing import Any

from wakeline.workflows.errors import NodeError
from wakeline.workflows.interpreter.node_type import NodeContext
from wakeline.workflows.interpreter.pin_values import as_number
from wakeline.workflows.nodes.registry import pure_node

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "modulo": operator.mod,
}


@pure_node(*_ARITHMETIC)
def calculate(ctx: NodeContext) -> float:
    try:
        result = _ARITHMETIC[ctx.node.type](ctx.number("a"), ctx.number("b"))
    except ZeroDivisionError:
        raise NodeError("Division by zero.") from None
    return as_number(result, "The result")


@pure_node("power")
def power(ctx: NodeContext) -> float:
    base = ctx.number("base")
    exponent = ctx.number("exp", 1)
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        raise NodeError(f"{base:g} to the power of {exponent:g} is too large, or no real number.") from None


@pure_node("abs")
def absolute(ctx: NodeContext) -> float:
    return abs(ctx.number("value"))


@pure_node("round")
def round_number(ctx: NodeContext) -> float:
    return round(ctx.number("value"), ctx.optional_integer("decimals") or 0)


@pure_node("random_int")
def random_int(ctx: NodeContext) -> int:
    low, high = sorted((int(ctx.number("min")), int(ctx.number("max", 100))))
    return low + int(ctx.run.thread.random() * (high - low + 1))


@pure_node("random_float")
def random_float(ctx: NodeContext) -> float:
    low = ctx.number("min")
    high = ctx.number("max", 1)
    return low + ctx.run.thread.random() * (high - low)


@pure_node("compare")
def compare(ctx: NodeContext) -> bool:
    sign = ctx.text("op").strip() or "=="
    if sign not in _COMPARISONS:
        raise NodeError(f"{sign!r} is no operator. Use one of {' '.join(_COMPARISONS)}.")
    try:
        return bool(_COMPARISONS[sign](ctx.get("a"), ctx.get("b")))
    except TypeError:
        return False


@pure_node("not")
def logical_not(ctx: NodeContext) -> bool:
    return not ctx.get("value")


@pure_node("and")
def logical_and(ctx: NodeContext) -> bool:
    return bool(ctx.get("a") and ctx.get("b"))


@pure_node("or")
def logical_or(ctx: NodeContext) -> bool:
    return bool(ctx.get("a") or ctx.get("b"))
