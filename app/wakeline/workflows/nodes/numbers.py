"""Arithmetic, comparison and logic."""

import math
import operator
from collections.abc import Callable
from typing import Any

from wakeline.workflows.definition.pin_values import NodeError, as_number
from wakeline.workflows.nodes.node import Use, pure

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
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


@pure(" ".join(_ARITHMETIC))
def arithmetic(use: Use) -> float:
    try:
        return as_number(_ARITHMETIC[use.node.type](use.number("a"), use.number("b")), "The result")
    except ZeroDivisionError:
        raise NodeError("Division by zero.") from None


@pure("power")
def power(use: Use) -> float:
    base, exponent = use.number("base"), use.number("exp", 1)
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        raise NodeError(f"{base:g} to the power of {exponent:g} is too large, or no real number.") from None


@pure("abs")
def absolute(use: Use) -> float:
    return abs(use.number("value"))


@pure("round")
def rounded(use: Use) -> float:
    return round(use.number("value"), int(as_number(use.get("decimals", 0), "decimals")))


@pure("random_int")
def random_int(use: Use) -> int:
    low, high = sorted((int(use.number("min")), int(use.number("max", 100))))
    return low + int(use.run.random() * (high - low + 1))


@pure("random_float")
def random_float(use: Use) -> float:
    low, high = use.number("min"), use.number("max", 1)
    return low + use.run.random() * (high - low)


@pure("compare")
def compare(use: Use) -> bool:
    if not (test := _OPERATORS.get(sign := use.text("op").strip() or "==")):
        raise NodeError(f"{sign!r} is no operator. Use one of {' '.join(_OPERATORS)}.")
    try:
        return bool(test(use.get("a"), use.get("b")))
    except TypeError:
        return False


@pure("not")
def negate(use: Use) -> bool:
    return not use.get("value")


@pure("and")
def both(use: Use) -> bool:
    return bool(use.get("a") and use.get("b"))


@pure("or")
def either(use: Use) -> bool:
    return bool(use.get("a") or use.get("b"))
