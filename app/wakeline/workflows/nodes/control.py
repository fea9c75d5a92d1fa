"""Nodes that branch and loop."""

from itertools import count

from wakeline.core.json_values import as_list, as_object, as_text
from wakeline.workflows.definition.graph import handle_order
from wakeline.workflows.errors import NodeError
from wakeline.workflows.interpreter.evaluator import MOST_PASSES
from wakeline.workflows.interpreter.needs import Needs, RunChain
from wakeline.workflows.interpreter.node_type import Done, NodeContext
from wakeline.workflows.nodes.registry import exec_node


def _take_branch(handle: str, **details: object) -> Done:
    result = {"branch": handle, **details}
    return Done(result, next=handle, carry=result, last={"result": result})


def _leave(ctx: NodeContext, handle: str) -> Done:
    """Leave a loop or a sequence. The outputs of its last pass stay readable."""
    return Done(ctx.run.outputs.get(ctx.node.id, {}), next=handle, last={"result": ctx.run.carry})


def _check_passes(passes: int) -> None:
    if passes >= MOST_PASSES:
        raise NodeError(f"It was stopped after {MOST_PASSES:,} passes, the limit.")


@exec_node("if")
def branch(ctx: NodeContext) -> Done:
    condition = bool(ctx.get("condition"))
    return _take_branch("true" if condition else "false", condition=condition)


@exec_node("switch")
def switch(ctx: NodeContext) -> Done:
    value = ctx.text("value")
    config = as_object(ctx.node.data.get("switchConfig"))
    for case in map(as_object, as_list(config.get("cases"))):
        if as_text(case.get("value")) == value:
            return _take_branch(f"case:{case.get('id')}", value=value)
    return _take_branch("default", value=value)


@exec_node("sequence", "parallel")
def sequence(ctx: NodeContext) -> Needs[Done]:
    for handle in sorted(ctx.node.next, key=handle_order):
        if handle.startswith("then:"):
            yield RunChain(handle)
    return _leave(ctx, "completed")


@exec_node("loop")
def for_each(ctx: NodeContext) -> Needs[Done]:
    if "loop" in ctx.node.next:
        items = as_list(ctx.get("items"))
        for index, item in enumerate(items):
            yield RunChain("loop", {"item": item, "index": index, "total": len(items)})
    return _leave(ctx, "done")


@exec_node("for")
def for_range(ctx: NodeContext) -> Needs[Done]:
    if "loop" not in ctx.node.next:
        return _leave(ctx, "done")
    if missing := [pin for pin in ("start", "end") if ctx.get(pin) is None]:
        raise NodeError(f"It has no {' and no '.join(missing)}.")
    start = ctx.number("start")
    end = ctx.number("end")
    step = 1 if ctx.get("step") is None else ctx.number("step")
    if step == 0:
        raise NodeError("Its step is 0, so it would never end.")
    for index in count():
        value = start + index * step
        if (end - value) * step <= 0:  # It has reached the end, whichever way it counts.
            break
        _check_passes(index)
        yield RunChain("loop", {"i": value, "index": index})
    return _leave(ctx, "done")


@exec_node("while")
def while_true(ctx: NodeContext) -> Needs[Done]:
    index = 0
    pins = ctx.pins
    while "loop" in ctx.node.next and pins.get("condition"):
        _check_passes(index)
        carry = ctx.run.carry
        yield RunChain("loop", {"index": index, "item": as_object(carry).get("item", carry)})
        index += 1
        pins = yield from ctx.read_pins(ctx.node)
    return _leave(ctx, "done")
