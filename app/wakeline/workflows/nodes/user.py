"""Nodes that tell the user something, or ask them."""

from wakeline.core.json_values import as_list, as_text, parsed_if_json
from wakeline.core.values import Json
from wakeline.workflows.errors import NodeError
from wakeline.workflows.interpreter.needs import CallTool, Fact, Needs
from wakeline.workflows.interpreter.node_type import NodeContext
from wakeline.workflows.nodes.registry import exec_node

_LEVELS = {"warning": "warning", "warn": "warning", "error": "error"}


@exec_node("answer_user")
def answer_user(ctx: NodeContext) -> Needs[Json]:
    level = _LEVELS.get(ctx.text_setting("level").strip().lower(), "message")
    message = ctx.text("message")
    yield Fact("message", {"message": message, "level": level})
    return {"message": message}


@exec_node("ask_user")
def ask_user(ctx: NodeContext) -> Needs[Json]:
    prompt = ctx.text("prompt").strip()
    if not prompt:
        raise NodeError("It has no prompt to ask.")
    choices = [as_text(choice) for choice in as_list(parsed_if_json(ctx.get("choices") or None))]
    free_text = bool(ctx.setting("allow_free_text", True, saved_as="allowFreeText"))
    result = yield CallTool("ask_user", {"question": prompt, "choices": choices, "free_text": free_text}, own=True)
    return {"response": result["output"]}
