"""Nodes that read and write files, through the gate."""

import json

from wakeline.core.json_values import (
    as_text,
    dumps,
    parsed_if_json,
)
from wakeline.workflows.errors import NodeError
from wakeline.workflows.interpreter.needs import (
    CallTool,
    Needs,
)
from wakeline.workflows.interpreter.node_type import Done, NodeContext
from wakeline.workflows.nodes.registry import exec_node


def _path(ctx: NodeContext) -> str:
    path = ctx.text("file_path").strip()
    if not path:
        raise NodeError("It has no file_path.")
    return path


def _is_json_file(path: str) -> bool:
    return path.lower().endswith(".json")


@exec_node("read_file")
def read_file(ctx: NodeContext) -> Needs[Done]:
    path = _path(ctx)
    result = yield CallTool("read_file", {"file_path": path}, own=True)
    try:
        content = json.loads(result["output"]) if _is_json_file(path) else parsed_if_json(result["output"])
    except json.JSONDecodeError as error:
        raise NodeError(f"{path} is not valid JSON: {error.msg} at line {error.lineno}.") from None
    outputs = {"content": content}
    return Done(outputs, carry=outputs)


@exec_node("write_file")
def write_file(ctx: NodeContext) -> Needs[Done]:
    path = _path(ctx)
    content = ctx.get("content")
    if _is_json_file(path):
        text = dumps(parsed_if_json(content), indent=2)
    elif isinstance(content, dict | list):
        text = dumps(content, indent=2)
    else:
        text = as_text(content)
    result = yield CallTool("write_file", {"file_path": path, "content": text}, own=True)
    byte_count = 0 if result["outcome"] == "skipped" else len(text.encode(errors="replace"))
    outputs = {"bytes": byte_count, "file_path": path}
    return Done(outputs, carry=outputs)
