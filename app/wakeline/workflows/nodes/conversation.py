"""Nodes for a run's own conversation, which is the variable `context.messages`."""

from typing import Any

from wakeline.core.json_values import as_list, as_object, as_text
from wakeline.core.values import Json
from wakeline.workflows.interpreter.needs import Needs, Work
from wakeline.workflows.interpreter.node_type import NodeContext
from wakeline.workflows.nodes.registry import exec_node, pure_node
from wakeline.workflows.work import clock


def messages_of(context: Any) -> list[Json]:
    return [message for message in as_list(as_object(context).get("messages")) if isinstance(message, dict)]


def as_history(messages: list[Json]) -> list[Json]:
    """Return the messages with only what a model is sent of them."""
    return [{"role": message.get("role"), "content": as_text(message.get("content"))} for message in messages]


def new_message(ctx: NodeContext, role: str, content: str, *, time: str, **metadata: Any) -> Json:
    metadata = {"message_id": ctx.run.thread.new_id("msg"), **metadata}
    return {"role": role, "content": content, "timestamp": time, "metadata": metadata}


def append_messages(ctx: NodeContext, *messages: Json) -> None:
    earlier = as_list(as_object(ctx.run.variables.get("context")).get("messages"))
    ctx.run.write("context.messages", [*earlier, *messages])


@pure_node("get_context", output=None)
def get_context(ctx: NodeContext) -> Json:
    context = as_object(ctx.run.variables.get("context"))
    return {"context": context, "task": as_text(context.get("task")), "messages": messages_of(context)}


@exec_node("add_message")
def add_message(ctx: NodeContext) -> Needs[Json]:
    now = yield Work("clock", clock.read_utc_time)
    message = new_message(ctx, ctx.text("role") or "user", ctx.text("content"), time=now["iso"])
    append_messages(ctx, message)
    return {"message": message, **get_context(ctx)}
