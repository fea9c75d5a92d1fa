"""Writing tools, calls and their results as text, for a model that does not get them in fields of their own."""

import json
from collections.abc import Iterable
from typing import Any

from wakeline.core.events import Need
from wakeline.core.text import one_line
from wakeline.core.tool_traits import ToolKind
from wakeline.core.values import ToolCall
from wakeline.engine.call_styles.text_parser import ANSWER_TOOL
from wakeline.tools.tool import Tool
from wakeline.tools.traits import traits_of

_MOST_REQUEST_CHARACTERS = 300


def signature(tool: Tool[Any], *, brief: bool) -> str:
    """Describe a tool in one line, with a question mark after each optional argument."""
    parameters = tool.parameters(brief=brief)
    names = ", ".join(name if name in parameters["required"] else f"{name}?" for name in parameters["properties"])
    description = tool.schema(brief=brief)["function"]["description"]
    return f"{tool.name}({names}): {description}"


def write_calls(calls: Iterable[ToolCall], *, bare: bool = False) -> str:
    """Write calls as the model should have. `bare` gives one to a line, with no tag around them."""
    listing = [{"name": call.name, "arguments": call.arguments} for call in calls]
    if bare:
        return "\n".join(json.dumps(call, ensure_ascii=False) for call in listing)
    return f"<tool_call>{json.dumps(listing, ensure_ascii=False)}</tool_call>"


def write_need(need: Need) -> str:
    return json.dumps({"need": need})


def write_results(results: Iterable[tuple[ToolCall, str]]) -> str:
    return "\n".join(f"Result of {call.name}:\n```\n{output}\n```" for call, output in results)


def next_move(call: ToolCall, request: str, *, brief: bool, planning: bool, retry: bool) -> str:
    """Tell the model what to do after the result of this call. A small one does just as it is told."""
    instruction = _instruction_after(call, brief=brief, planning=planning, retry=retry)
    if brief:
        return f"My request was: {one_line(request, _MOST_REQUEST_CHARACTERS)}\n{instruction}"
    return instruction


def _instruction_after(call: ToolCall, *, brief: bool, planning: bool, retry: bool) -> str:
    kind = traits_of(call.name).kind
    was_code_block = kind is ToolKind.PYTHON and call.written
    if planning:
        return "Write the plan with update_plan, once you know enough."
    if retry and kind is not ToolKind.SHELL:  # A command's failure may be the answer.
        return "That failed. Write corrected code." if was_code_block else "That failed. Make a corrected tool call."
    if kind is ToolKind.PLAN:
        return "Now do the next step, with a tool call." if brief else "Now do the next step."
    if was_code_block:
        return "If the task is done, reply with FINAL: and the answer. If not, write the next code."
    if not brief:
        return "If the task is done, tell me the answer in plain words. If not, make the next tool call."
    if kind is ToolKind.EDIT:
        return f"If another file needs this change too, call edit_file for it. If not, call {ANSWER_TOOL}."
    return f"Call {ANSWER_TOOL} now, unless there is more to do."
