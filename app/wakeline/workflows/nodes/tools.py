"""Nodes that call tools, run code, or read and write files. All of it passes the gate."""

import json
import keyword
import re
from textwrap import dedent, indent
from typing import Any

from wakeline.core.tool_names import as_wire_name
from wakeline.core.values import Json
from wakeline.workflows.definition.graph import Node
from wakeline.workflows.definition.pin_values import (
    NodeError,
    as_list,
    as_names,
    as_object,
    as_text,
    dumps,
    parsed_if_json,
)
from wakeline.workflows.interpreter.needs import Call, Needs
from wakeline.workflows.nodes.ends import boxed
from wakeline.workflows.nodes.node import Done, Use, step

_AFTER_DOUBT = "This call never ran, because it may depend on the one before, whose outcome is unknown."


def _calls(use: Use, given: Any) -> Needs[list[Json]]:
    limit = use.setting("allowed_tools")
    allowed = None if limit is None else set(map(as_wire_name, as_names(limit)))
    if isinstance(given := parsed_if_json(given or None), str):
        raise NodeError("Its calls are text that is not JSON.")
    results, in_doubt = [], False
    for call in map(as_object, as_list(given)):
        function = as_object(call.get("function")) or call
        name = as_wire_name(as_text(function.get("name")).strip())
        arguments = parsed_if_json(function.get("arguments") or {})
        if in_doubt:
            result = {"outcome": "not_run", "output": _AFTER_DOUBT}
        elif allowed is not None and name not in allowed:
            result = {"outcome": "blocked", "output": f"{name!r} is not among this node's allowed tools."}
        elif not isinstance(arguments, dict):
            result = {"outcome": "failed", "output": "The arguments are not a JSON object."}
        else:
            result = yield Call(name, arguments)
            in_doubt = result["outcome"] == "may_have_run"  # Only a run that release 0.1.0 stored has such a result.
        call_id = as_text(call.get("call_id") or call.get("id")) or use.run.new_id("call")
        results.append(tool_result(call_id, name, result["outcome"], result["output"]))
    return results


def tool_result(call_id: str, name: str, outcome: str, output: str) -> Json:
    ok = outcome == "ok"
    return {
        "call_id": call_id,
        "name": name,
        "success": ok,
        "output": output if ok else None,
        "error": None if ok else output,
    }


@step("tool_calls")
def tool_calls(use: Use) -> Needs[Json]:
    results = yield from _calls(use, use.get("tool_calls"))
    return {"results": results, "success": all(each["success"] for each in results)}


@step("call_tool")
def call_tool(use: Use) -> Needs[Json]:
    if not (results := (yield from _calls(use, as_list(parsed_if_json(use.get("tool_call")))[:1]))):
        raise NodeError("It has no tool_call.")
    return {"result": results[0]["output" if results[0]["success"] else "error"], "success": results[0]["success"]}


def _path(use: Use) -> str:
    if not (path := use.text("file_path").strip()):
        raise NodeError("It has no file_path.")
    return path


@step("read_file")
def read_file(use: Use) -> Needs[Done]:
    text = (yield Call("read_file", {"file_path": (path := _path(use))}, own=True))["output"]
    try:
        result = {"content": json.loads(text) if path.lower().endswith(".json") else parsed_if_json(text)}
    except json.JSONDecodeError as error:
        raise NodeError(f"{path} is not valid JSON: {error.msg} at line {error.lineno}.") from None
    return Done(result, carry=result)


@step("write_file")
def write_file(use: Use) -> Needs[Done]:
    path, content = _path(use), use.get("content")
    content = parsed_if_json(content) if (is_json := path.lower().endswith(".json")) else content
    text = dumps(content, indent=2) if is_json or isinstance(content, dict | list) else as_text(content)
    written = yield Call("write_file", {"file_path": path, "content": text}, own=True)
    byte_count = 0 if written["outcome"] == "skipped" else len(text.encode(errors="replace"))
    return Done(result := {"bytes": byte_count, "file_path": path}, carry=result)


def source_of(node: Node) -> tuple[str, str]:
    """A code node's module, and the function to call."""
    if not isinstance(body := node.data.get("codeBody"), str):
        return as_text(node.data.get("code")), as_text(node.data.get("functionName")).strip() or "transform"
    names = {re.sub(r"\W|^(?=\d)", "_", pin): pin for pin in node.inputs if pin not in ("permissions", "_input")}
    lines = [f"{name}{'_' * keyword.iskeyword(name)} = _input.get({pin!r})" for name, pin in names.items() if name]
    lines.append(dedent(body.replace("\r\n", "\n")).strip("\n") if body.strip() else "return _input")
    return "def transform(_input):\n" + indent("\n".join(lines), "    "), "transform"


@step("code function")
def code(use: Use) -> Needs[Done]:
    # Only the node itself may ask for more: the carry holds what a model or a user gave.
    own = Use(use.node, use.listed if "permissions" in use.node.sources else use.node.defaults, use.run)
    full_access = as_text(own.get("permissions", use.node.data.get("permissions"))).strip() == "full_access"
    source, function = source_of(use.node)
    pins = {pin: value for pin, value in use.pins.items() if pin != "permissions"}
    timeout_s = use.listed.get("timeout_s") or use.node.defaults.get("timeout_s") or (300 if full_access else 10)
    arguments = {
        "code": source,
        "function": function,
        "input": pins,
        "full_access": full_access,
        "timeout_s": timeout_s,
    }
    result = yield Call("execute_python", arguments, own=True)
    error = result["output"] if result["outcome"] == "skipped" else None
    value = None if error else json.loads(result["output"])
    outputs = {"output": value, "result": value, "success": not error, "error": error} | as_object(value)
    outputs.setdefault("execution", {"duration_ms": round(result["duration_s"] * 1000)})
    named = as_text(as_object(value).get("branch"))
    handles = [named, named.lower(), f"case:{named}", "default"] if named else []
    handle = next((each for each in handles if each in use.node.next), "exec-out")
    return Done(outputs, handle, carry=outputs, last=boxed(value))
