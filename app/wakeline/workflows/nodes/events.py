"""Nodes that emit events, or wait for them."""

from wakeline.core.json_values import as_text
from wakeline.core.values import Json
from wakeline.workflows.definition.graph import EXEC_OUT
from wakeline.workflows.errors import NodeError
from wakeline.workflows.interpreter.needs import Emit, Listen, Needs, RunChain, event_key
from wakeline.workflows.interpreter.node_type import NodeContext
from wakeline.workflows.nodes.registry import exec_node
from wakeline.workflows.nodes.user import ask_user


def _scope_and_id(ctx: NodeContext, session: str) -> tuple[str, str]:
    scope = ctx.text_setting("scope", "session").strip().lower()
    ids = {"session": session, "workflow": ctx.run.flow.id, "run": ctx.run.owner, "global": "global"}
    if scope not in ids:
        raise NodeError(f"{scope!r} is no scope. Use one of {', '.join(ids)}.")
    return scope, ids[scope]


@exec_node("emit_event")
def emit_event(ctx: NodeContext) -> Needs[Json]:
    name = ctx.text_setting("name").strip()
    if not name:
        raise NodeError("The event has no name.")
    session = as_text(ctx.setting("session_id", ctx.run.session, saved_as="sessionId")).strip()
    scope, scope_id = _scope_and_id(ctx, session)
    receipt = yield Emit(name=name, scope=scope, scope_id=scope_id, session=session, payload=ctx.get("payload"))
    runs = receipt["delivered_to"]
    return {"delivered": len(runs), "delivered_to": runs, "wait_key": event_key(scope, scope_id, name)}


@exec_node("wait_event")
def wait_event(ctx: NodeContext) -> Needs[Json]:
    # The run's own prompt, which comes with the carry, does not make this a question.
    has_own_prompt = "prompt" in ctx.node.sources or ctx.node.defaults.get("prompt")
    if has_own_prompt and ctx.text("prompt").strip():
        answer = yield from ask_user(ctx)
        return {"event_data": answer}
    key = ctx.text_setting("event_key").strip() or "default"
    event = yield Listen(key)
    is_named_event = key.startswith("evt:") and event["name"]
    return {"event_data": event if is_named_event else event["payload"]}


@exec_node("on_event")
def on_event(ctx: NodeContext) -> Needs[None]:
    # The carry is the run's input, which must not choose the event.
    own = ctx.with_pins(ctx.listed if ctx.node.sources else ctx.node.defaults)
    scope, scope_id = _scope_and_id(own, ctx.run.session)
    key = event_key(scope, scope_id, own.text_setting("name").strip() or "*")
    while True:
        event = yield Listen(key, idle=ctx.run.thread.is_listener)
        outputs = {"event": event, "payload": event["payload"], "event_id": event["event_id"], "name": event["name"]}
        yield RunChain(EXEC_OUT, outputs)
