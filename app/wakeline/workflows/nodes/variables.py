"""Nodes that read and write a run's variables."""

from typing import Any

from wakeline.core.json_values import as_text, lookup, parsed_if_json
from wakeline.core.values import Json
from wakeline.workflows.errors import NodeError
from wakeline.workflows.interpreter.node_type import Done, NodeContext
from wakeline.workflows.interpreter.pin_values import with_path
from wakeline.workflows.nodes.objects import EMPTY_VALUES
from wakeline.workflows.nodes.registry import exec_node, pure_node

# The Python types that each declared type admits. The first one makes its empty value.
_TYPES: dict[str, tuple[type, ...]] = {
    "boolean": (bool,),
    "number": (int, float),
    "object": (dict,),
    **dict.fromkeys(("string", "provider", "model"), (str,)),
    **dict.fromkeys(("array", "tools", "assertions"), (list,)),
}


@pure_node("get_var", output="value")
def get_var(ctx: NodeContext) -> Any:
    value = lookup(ctx.run.variables, ctx.text("name").strip())
    return ctx.get("default") if value is None else value


@pure_node("var_decl", "bool_var", output=None)
def declare_var(ctx: NodeContext) -> Json:
    """Give the variable if it has the declared type, else the default if that has, else the type's empty value."""
    declaration = ctx.node.data.get("literalValue")
    if not isinstance(declaration, dict):
        declaration = {"name": declaration}
    name = as_text(declaration.get("name")).strip()
    types = _TYPES.get("boolean" if ctx.node.type == "bool_var" else as_text(declaration.get("type")))
    for value in (lookup(ctx.run.variables, name), declaration.get("default")):
        fits = type(value) in types if types else value is not None
        if fits:
            return {"name": name, "value": value}
    return {"name": name, "value": types[0]() if types else None}


def _written(pin: str, value: Any) -> Done:
    return Done({pin: value}, last={"result": value})


@exec_node("set_var")
def set_var(ctx: NodeContext) -> Done:
    pin_type = ctx.node.inputs.get("value", "")
    if_absent = EMPTY_VALUES[pin_type] if pin_type in ("boolean", "number", "string") else None
    value = ctx.pins.get("value", if_absent)
    ctx.run.write(ctx.text("name"), value)
    return _written("value", value)


@exec_node("set_var_property")
def set_var_property(ctx: NodeContext) -> Done:
    name = ctx.text("name").strip()
    key = ctx.text("key").strip()
    if not key:
        raise NodeError("It has no key to set.")
    updated = with_path(lookup(ctx.run.variables, name), key, ctx.get("value"))
    ctx.run.write(name, updated)
    return _written("value", updated)


@exec_node("set_vars")
def set_vars(ctx: NodeContext) -> Done:
    updates = parsed_if_json(ctx.get("updates", {}))
    if not isinstance(updates, dict):
        raise NodeError("updates must be an object, or the JSON text of one.")
    for name, value in updates.items():
        ctx.run.write(name, value)
    return _written("updates", updates)
