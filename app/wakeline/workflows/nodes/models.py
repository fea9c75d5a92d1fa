"""The nodes that call a model: once, or as an agent."""

from dataclasses import replace
from typing import Any

from wakeline.core.tool_names import as_wire_name
from wakeline.core.values import Json
from wakeline.workflows.definition.pin_values import (
    NodeError,
    as_list,
    as_names,
    as_number,
    as_object,
    as_text,
    dumps,
    parsed_if_json,
)
from wakeline.workflows.interpreter.needs import Consult, Needs
from wakeline.workflows.nodes.memory import recalled
from wakeline.workflows.nodes.node import Done, Use, step
from wakeline.workflows.nodes.tools import tool_result
from wakeline.workflows.nodes.variables import add_messages, message, messages_of

_MOST_KEPT_RESULTS = 20
_TO_JSON = "Turn the answer below into JSON. Use only what it says.\n\nThe task:\n{}\n\nThe answer:\n{}"


def _schema(use: Use) -> Json | None:
    saved = as_object(use.node.config.get("outputSchema"))
    given = parsed_if_json(use.setting("resp_schema", saved.get("jsonSchema") if saved.get("enabled") else None))
    if given and not isinstance(given, dict):
        raise NodeError("Its schema is not a JSON object.")
    return as_object(as_object(as_object(given).get("json_schema")).get("schema")) or given or None


def _consult(use: Use, kind: Any) -> Needs[Consult]:
    def whole(pin: str, default: int = 0) -> int:
        return int(as_number(use.setting(pin, default), pin))

    given, own = as_object(use.get("context")), as_object(use.run.variables.get("context"))
    own = own if use.setting("use_context") else {}
    history: list[Json] = [
        {"role": each.get("role"), "content": as_text(each.get("content"))}
        for each in messages_of(given) or messages_of(own)
    ]
    system = as_text(use.setting("system"))
    prompt = as_text(use.setting("prompt") or use.get("task") or given.get("task"))
    if history and history[-1]["role"] == "user" and prompt in ("", history[-1]["content"]):
        prompt = history.pop()["content"]
    if not prompt.strip() and not system.strip():
        raise NodeError("It has no prompt. Give the input that it comes from, or wire its prompt pin.")
    prompt, system = (prompt, system) if prompt.strip() else (system, "")
    notes = yield from recalled(use, as_object(use.get("memory")), prompt)
    temperature = use.setting("temperature")
    return Consult(
        kind,
        prompt,
        "\n\n".join(filter(None, [system, notes])),
        history,
        as_list(given.get("attachments") or own.get("attachments")),
        as_text(use.setting("provider")).strip(),
        as_text(use.setting("model")).strip(),
        tuple(map(as_wire_name, as_names(use.setting("tools")))),
        _schema(use),
        bool(use.node.config.get("structured_output_fallback")),
        None if temperature is None else as_number(temperature, "temperature"),
        whole("seed", -1),
        *(max(whole(pin), 0) for pin in ("max_iterations", "max_in_tokens", "max_out_tokens")),
    )


def _response(reply: Json) -> str:
    return str(reply["content"]) if reply["data"] is None else dumps(reply["data"], separators=(",", ":"))


def _meta(reply: Json, structured: bool) -> Json:
    mode = "structured" if structured else "unstructured"
    return {"provider": reply["provider"], "model": reply["model"], "usage": reply["usage"], "output_mode": mode}


@step("llm_call")
def llm_call(use: Use) -> Needs[Done]:
    asked = yield from _consult(use, "model")
    reply = yield asked
    response, calls, time = _response(reply), reply["tool_calls"], reply["time"]
    if use.setting("use_context"):
        add_messages(use, message(use, "user", asked.prompt, time), message(use, "assistant", response, time))
    meta = _meta(reply, reply["data"] is not None) | {"finish_reason": reply["finish_reason"], "tool_calls": len(calls)}
    whole = reply | {"metadata": meta}
    outputs = {"response": response, "tool_calls": calls, "success": True, "meta": meta, "result": whole, "raw": whole}
    return Done(outputs, last={"result": whole})


@step("agent")
def agent(use: Use) -> Needs[Done]:
    asked = yield from _consult(use, "agent")
    work = yield replace(asked, schema=None)
    response, data, success = work["content"], None, work["success"]
    if asked.schema and success:
        prompt = _TO_JSON.format(asked.prompt, response)
        shaped = yield replace(asked, kind="model", prompt=prompt, system="", history=[], attachments=[], tools=())
        response, data = _response(shaped), shaped["data"]
    made = [call for each in work["steps"] for call in each["calls"]]
    calls = [{name: call[name] for name in ("name", "arguments", "call_id")} for call in made]
    results = [tool_result(call["call_id"], call["name"], call["outcome"], call["output"]) for call in made]
    said = [
        ("user", asked.prompt),
        *(("tool", f"[{call['name']}]: {call['output']}") for call in made[-_MOST_KEPT_RESULTS:]),
        ("assistant", response),
    ]
    messages = [message(use, role, content, work["time"]) for role, content in said]
    if use.setting("use_context"):
        add_messages(use, *messages)
    child = use.run.new_id("agent")
    meta = {"schema": "abstractcode.agent.v1.meta", "version": 1, **_meta(work, data is not None), "sub_run_id": child}
    meta |= {"iterations": len(work["steps"]), "tool_calls": len(calls), "tool_results": len(results)}
    context, lists = {"task": asked.prompt, "messages": messages}, {"tool_calls": calls, "tool_results": results}
    scratchpad: Json = context | lists | {"steps": work["steps"], "node_traces": {}, "sub_run_id": child}
    outputs = {"response": response, "success": success, "meta": meta, "scratchpad": scratchpad}
    # Older flows read all this from one object, and expect structured output either as that object or inside it.
    old = {name: meta[name] for name in ("usage", "provider", "model")} | {"context": context, "task": asked.prompt}
    result = outputs | old | {"result": response if data is None else data} | as_object(data)
    outputs |= lists | {"result": result}
    return Done(outputs, carry=outputs, last={"success": success, "result": result})
