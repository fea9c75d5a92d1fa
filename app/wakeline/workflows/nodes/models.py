"""The nodes that call a model: once, or as an agent."""

from dataclasses import replace
from typing import Any

from wakeline.core.json_values import as_list, as_names, as_object, as_text, dumps, lookup, parsed_if_json
from wakeline.core.tool_names import as_wire_name
from wakeline.core.values import Json
from wakeline.workflows.errors import NodeError
from wakeline.workflows.interpreter.needs import AskModel, ModelUse, Needs
from wakeline.workflows.interpreter.node_type import Done, NodeContext
from wakeline.workflows.interpreter.pin_values import as_number
from wakeline.workflows.nodes.conversation import append_messages, as_history, messages_of, new_message
from wakeline.workflows.nodes.memory import recall_for_prompt
from wakeline.workflows.nodes.objects import META_HEADER
from wakeline.workflows.nodes.registry import exec_node
from wakeline.workflows.nodes.tools import tool_result

_MOST_KEPT_RESULTS = 20
_TO_JSON = "Turn the answer below into JSON. Use only what it says.\n\nThe task:\n{task}\n\nThe answer:\n{answer}"


@exec_node("llm_call")
def llm_call(ctx: NodeContext) -> Needs[Done]:
    request = yield from _make_request(ctx, "model")
    reply = yield request
    response = _response_text(reply)
    if ctx.setting("use_context"):
        append_messages(
            ctx,
            new_message(ctx, "user", request.prompt, time=reply["time"]),
            new_message(ctx, "assistant", response, time=reply["time"]),
        )
    calls = reply["tool_calls"]
    meta = _meta(reply, reply["data"]) | {"finish_reason": reply["finish_reason"], "tool_calls": len(calls)}
    whole = reply | {"metadata": meta}
    outputs = {"response": response, "tool_calls": calls, "success": True, "meta": meta, "result": whole, "raw": whole}
    return Done(outputs, last={"result": whole})


@exec_node("agent")
def agent(ctx: NodeContext) -> Needs[Done]:
    request = yield from _make_request(ctx, "agent")
    turn = yield replace(request, schema=None)
    response = turn["content"]
    data = None
    if request.schema and turn["success"]:
        prompt = _TO_JSON.format(task=request.prompt, answer=response)
        reply = yield replace(request, kind="model", prompt=prompt, system="", history=[], attachments=[], tools=())
        response = _response_text(reply)
        data = reply["data"]

    messages = _agent_messages(ctx, turn, task=request.prompt, response=response)
    if ctx.setting("use_context"):
        append_messages(ctx, *messages)
    outputs = _agent_outputs(
        turn,
        context={"task": request.prompt, "messages": messages},
        response=response,
        data=data,
        run_id=ctx.run.thread.new_id("agent"),
    )
    return Done(outputs, carry=outputs, last={"success": turn["success"], "result": outputs["result"]})


def _make_request(ctx: NodeContext, kind: ModelUse) -> Needs[AskModel]:
    pin_context = as_object(ctx.get("context"))
    run_context = as_object(ctx.run.variables.get("context")) if ctx.setting("use_context") else {}
    history = as_history(messages_of(pin_context) or messages_of(run_context))
    system = ctx.text_setting("system")
    prompt = as_text(ctx.setting("prompt") or ctx.get("task") or pin_context.get("task"))
    if history and history[-1]["role"] == "user" and prompt in ("", history[-1]["content"]):
        prompt = history.pop()["content"]
    if not prompt.strip():
        if not system.strip():
            raise NodeError("It has no prompt. Give the input that it comes from, or wire its prompt pin.")
        prompt = system
        system = ""
    recalled = yield from recall_for_prompt(ctx, prompt)
    temperature = ctx.setting("temperature")
    return AskModel(
        kind=kind,
        prompt=prompt,
        system="\n\n".join(filter(None, [system, recalled])),
        history=history,
        attachments=as_list(pin_context.get("attachments") or run_context.get("attachments")),
        provider=ctx.text_setting("provider").strip(),
        model=ctx.text_setting("model").strip(),
        tools=tuple(map(as_wire_name, as_names(ctx.setting("tools")))),
        schema=_schema(ctx),
        lenient=bool(ctx.node.config.get("structured_output_fallback")),
        temperature=None if temperature is None else as_number(temperature, "temperature"),
        seed=ctx.integer_setting("seed", -1),
        max_iterations=max(ctx.integer_setting("max_iterations"), 0),
        max_in_tokens=max(ctx.integer_setting("max_in_tokens"), 0),
        max_out_tokens=max(ctx.integer_setting("max_out_tokens"), 0),
    )


def _schema(ctx: NodeContext) -> Json | None:
    saved = as_object(ctx.node.config.get("outputSchema"))
    default = saved.get("jsonSchema") if saved.get("enabled") else None
    schema = parsed_if_json(ctx.setting("resp_schema", default))
    if not schema:
        return None
    if not isinstance(schema, dict):
        raise NodeError("Its schema is not a JSON object.")
    return as_object(lookup(schema, "json_schema.schema")) or schema  # It may be wrapped as a `response_format`.


def _response_text(reply: Json) -> str:
    if reply["data"] is None:
        return str(reply["content"])
    return dumps(reply["data"], separators=(",", ":"))


def _meta(reply: Json, data: Any) -> Json:
    mode = "unstructured" if data is None else "structured"
    return {"provider": reply["provider"], "model": reply["model"], "usage": reply["usage"], "output_mode": mode}


def _calls_of(turn: Json) -> list[Json]:
    return [call for step in turn["steps"] for call in step["calls"]]


def _agent_messages(ctx: NodeContext, turn: Json, *, task: str, response: str) -> list[Json]:
    time = turn["time"]
    messages = [new_message(ctx, "user", task, time=time)]
    for call in _calls_of(turn)[-_MOST_KEPT_RESULTS:]:
        messages.append(new_message(ctx, "tool", f"[{call['name']}]: {call['output']}", time=time))
    messages.append(new_message(ctx, "assistant", response, time=time))
    return messages


def _agent_outputs(turn: Json, *, context: Json, response: str, data: Any, run_id: str) -> Json:
    calls = _calls_of(turn)
    tool_lists = {
        "tool_calls": [{name: call[name] for name in ("name", "arguments", "call_id")} for call in calls],
        "tool_results": [tool_result(call["call_id"], call["name"], call) for call in calls],
    }
    meta = {
        **META_HEADER,
        **_meta(turn, data),
        "sub_run_id": run_id,
        "iterations": len(turn["steps"]),
        "tool_calls": len(calls),
        "tool_results": len(calls),
    }
    scratchpad = {**context, **tool_lists, "steps": turn["steps"], "node_traces": {}, "sub_run_id": run_id}
    outputs = {"response": response, "success": turn["success"], "meta": meta, "scratchpad": scratchpad}
    # Older flows read all this from one object, and expect structured output either as that object or inside it.
    result = {
        **outputs,
        "usage": meta["usage"],
        "provider": meta["provider"],
        "model": meta["model"],
        "context": context,
        "task": context["task"],
        "result": response if data is None else data,
        **as_object(data),
    }
    return {**outputs, **tool_lists, "result": result}
