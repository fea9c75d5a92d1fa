"""Branches and loops."""

from itertools import count

from wakeline.workflows.definition.graph import handle_order
from wakeline.workflows.definition.pin_values import NodeError, as_list, as_object, as_text
from wakeline.workflows.interpreter.needs import Follow, Needs
from wakeline.workflows.nodes.node import Done, Use, step

MOST_PASSES = 10_000
_ENDLESS = f"It was stopped after {MOST_PASSES:,} passes, the limit."


def _branch(handle: str, **details: object) -> Done:
    result = {"branch": handle, **details}
    return Done(result, handle, carry=result, last={"result": result})


def _leave(use: Use, handle: str) -> Done:
    """The last pass stays readable."""
    return Done(use.run.outputs.get(use.node.id, {}), handle, last={"result": use.run.carry})


@step("if")
def branch(use: Use) -> Done:
    condition = bool(use.get("condition"))
    return _branch("true" if condition else "false", condition=condition)


@step("switch")
def switch(use: Use) -> Done:
    cases, value = map(as_object, as_list(as_object(use.node.data.get("switchConfig")).get("cases"))), use.text("value")
    matching = (f"case:{case.get('id')}" for case in cases if as_text(case.get("value")) == value)
    return _branch(next(matching, "default"), value=value)


@step("sequence parallel")
def sequence(use: Use) -> Needs[Done]:
    for handle in sorted(use.node.next, key=handle_order):
        if handle.startswith("then:"):
            yield Follow(handle)
    return _leave(use, "completed")


@step("loop")
def for_each(use: Use) -> Needs[Done]:
    items = as_list(use.get("items")) if "loop" in use.node.next else []
    for index, item in enumerate(items):
        yield Follow("loop", {"item": item, "index": index, "total": len(items)})
    return _leave(use, "done")


@step("for")
def for_range(use: Use) -> Needs[Done]:
    if "loop" not in use.node.next:
        return _leave(use, "done")
    if missing := [pin for pin in ("start", "end") if use.get(pin) is None]:
        raise NodeError(f"It has no {' and no '.join(missing)}.")
    start, end, stride = use.number("start"), use.number("end"), 1 if use.get("step") is None else use.number("step")
    if not stride:
        raise NodeError("Its step is 0, so it would never end.")
    for index in count():
        if (end - (i := start + index * stride)) * stride <= 0:
            break
        if index == MOST_PASSES:
            raise NodeError(_ENDLESS)
        yield Follow("loop", {"i": i, "index": index})
    return _leave(use, "done")


@step("while")
def while_true(use: Use) -> Needs[Done]:
    index, pins = 0, use.pins
    while "loop" in use.node.next and pins.get("condition"):
        if index == MOST_PASSES:
            raise NodeError(_ENDLESS)
        carry = use.run.carry
        yield Follow("loop", {"index": index, "item": as_object(carry).get("item", carry)})
        index, pins = index + 1, (yield from use.run.inputs(use.node))
    return _leave(use, "done")
