"""Nodes that read and write a run's variables, its conversation among them."""

import locale
from datetime import UTC, datetime
from typing import Any

from wakeline.core.values import Json
from wakeline.engine.runtime import Runtime
from wakeline.workflows.definition.pin_values import (
    NodeError,
    as_list,
    as_object,
    as_text,
    lookup,
    parsed_if_json,
    with_path,
)
from wakeline.workflows.interpreter.needs import Needs, Work
from wakeline.workflows.nodes.node import Done, Use, pure, step
from wakeline.workflows.nodes.objects import EMPTY

_TYPES: dict[str, tuple[type, ...]] = {
    "boolean": (bool,),
    "number": (int, float),
    "object": (dict,),
    **dict.fromkeys(("string", "provider", "model"), (str,)),
    **dict.fromkeys(("array", "tools", "assertions"), (list,)),
}


@pure("get_var", "value")
def get_var(use: Use) -> Any:
    found = lookup(use.run.variables, use.text("name").strip())
    return use.get("default") if found is None else found


@pure("var_decl bool_var", None)
def declared(use: Use) -> Json:
    given = use.node.data.get("literalValue")
    given = given if isinstance(given, dict) else {"name": given}
    name = as_text(given.get("name")).strip()
    types = _TYPES.get("boolean" if use.node.type == "bool_var" else as_text(given.get("type")))
    for value in (lookup(use.run.variables, name), given.get("default")):
        if type(value) in types if types else value is not None:
            return {"name": name, "value": value}
    return {"name": name, "value": types[0]() if types else None}


def _written(pin: str, value: Any) -> Done:
    return Done({pin: value}, last={"result": value})


@step("set_var")
def set_var(use: Use) -> Done:
    kind = use.node.inputs.get("value", "")
    value = use.pins.get("value", EMPTY[kind] if kind in ("boolean", "number", "string") else None)
    use.run.write(use.text("name"), value)
    return _written("value", value)


@step("set_var_property")
def set_var_property(use: Use) -> Done:
    name, key = use.text("name").strip(), use.text("key").strip()
    if not key:
        raise NodeError("It has no key to set.")
    use.run.write(name, whole := with_path(lookup(use.run.variables, name), key, use.get("value")))
    return _written("value", whole)


@step("set_vars")
def set_vars(use: Use) -> Done:
    if not isinstance(updates := parsed_if_json(use.get("updates", {})), dict):
        raise NodeError("updates must be an object, or the JSON text of one.")
    for name, value in updates.items():
        use.run.write(name, value)
    return _written("updates", updates)


@pure("get_context", None)
def get_context(use: Use) -> Json:
    context = as_object(use.run.variables.get("context"))
    return {"context": context, "task": as_text(context.get("task")), "messages": messages_of(context)}


def messages_of(context: Any) -> list[Json]:
    return [each for each in as_list(as_object(context).get("messages")) if isinstance(each, dict)]


def message(use: Use, role: str, content: str, time: str, **metadata: Any) -> Json:
    marks = {"message_id": use.run.new_id("msg"), **metadata}
    return {"role": role, "content": content, "timestamp": time, "metadata": marks}


def add_messages(use: Use, *added: Json) -> None:
    earlier = as_list(as_object(use.run.variables.get("context")).get("messages"))
    use.run.write("context.messages", [*earlier, *added])


@step("add_message")
def add_message(use: Use) -> Needs[Json]:
    now = yield Work("clock", _now)
    add_messages(use, added := message(use, use.text("role") or "user", use.text("content"), now["iso"]))
    return {"message": added, **get_context(use)}


async def _now(_: Runtime) -> Json:
    return {"iso": datetime.now(UTC).isoformat()}


async def _local_time(_: Runtime) -> Json:
    now = datetime.now().astimezone()
    minutes = int(offset.total_seconds() // 60) if (offset := now.utcoffset()) else 0
    language = locale.setlocale(locale.LC_CTYPE).partition(".")[0]
    return {"iso": now.isoformat(), "timezone": now.tzname(), "utc_offset_minutes": minutes, "locale": language}


@pure("system_datetime", None)
def system_datetime(_: Use) -> Needs[Json]:
    return dict((yield Work("clock", _local_time)))
