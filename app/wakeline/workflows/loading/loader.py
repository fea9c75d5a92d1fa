"""Loading a flow with every subflow that it reaches, and the copy of them that a run keeps."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from wakeline.core.errors import UsageError
from wakeline.core.json_values import JsonValueError
from wakeline.workflows.definition.graph import Flow
from wakeline.workflows.definition.program import Program
from wakeline.workflows.loading.checks import check_flow
from wakeline.workflows.loading.reader import NotAFlowError, read_flow

_MOST_FLOWS = 500
_MOST_PROBLEMS = 30


class Document(NamedTuple):
    raw: Any  # the JSON, which may turn out not to be a flow
    source: str  # where it came from, for messages


Finder = Callable[[str], Document]  # It takes a flow's id, and raises UsageError to say why there is no such flow.


def load(document: Document, find: Finder) -> Program:
    """Read and check a flow and its subflows. Raises UsageError with every problem, one a line."""
    root = _read(document)
    flows = {root.id: root}
    why_missing: dict[str, str] = {}
    queue = [root]
    for flow in queue:  # It grows as subflows are found.
        check_flow(flow)
        if flow is not root:
            for node in flow.listeners:
                flow.warnings.append(f"{node}: only the root flow's nodes listen, so it never runs.")
        for node in flow.of_type("subflow"):
            wanted = node.subflow
            if not wanted:
                flow.problems.append(f"{node}: it names no subflow.")
                continue
            if wanted not in flows and wanted not in why_missing:
                if len(flows) >= _MOST_FLOWS:
                    raise UsageError(f"{root.source} reaches over {_MOST_FLOWS} flows, the limit.")
                try:
                    flows[wanted] = _read(find(wanted))
                    queue.append(flows[wanted])
                except UsageError as error:
                    why_missing[wanted] = str(error)
            if wanted in why_missing:
                flow.problems.append(f"{node}: its subflow {wanted} cannot be loaded. {why_missing[wanted]}")
    _refuse_problems(queue)
    return Program(root, flows)


def _refuse_problems(flows: list[Flow]) -> None:
    problems = [f"{flow.source}: {problem}" for flow in flows for problem in flow.problems]
    lines = problems[:_MOST_PROBLEMS]
    if len(problems) > _MOST_PROBLEMS:
        lines.append(f"… and {len(problems) - _MOST_PROBLEMS:,} more.")
    if lines:
        raise UsageError("\n".join(lines))


def _read(document: Document) -> Flow:
    try:
        return read_flow(document.raw, document.source)
    except (NotAFlowError, JsonValueError) as error:
        raise UsageError(f"{document.source} is not a flow: {str(error).rstrip('.')}.") from None


def program_to_bytes(program: Program) -> bytes:
    """Return the copy that a run keeps, so that editing or deleting the files does not change the run."""
    flows = [{"source": flow.source, "flow": flow.raw} for flow in program.flows.values()]
    return json.dumps({"flows": flows, "input": program.input}).encode()


def program_from_bytes(data: bytes) -> Program:
    stored = json.loads(data)
    flows = [_read(Document(item["flow"], item["source"])) for item in stored["flows"]]
    return Program(flows[0], {flow.id: flow for flow in flows}, stored["input"])
