from functools import partial
from typing import Any

from pydantic import Field

from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.secrets import MARKER
from wakeline.core.text import count, one_line, well_formed
from wakeline.tools.builtin.execute_command import LONGEST_S
from wakeline.tools.builtin.sandbox_report import with_sandbox_report
from wakeline.tools.execution.interpreter import Cell
from wakeline.tools.execution.kernel_process import ToolRequested
from wakeline.tools.execution.shells import placement
from wakeline.tools.tool import Action, Arguments, NestedCall, Tool, ToolContext, ToolResult


class PythonArguments(Arguments):
    code: str = Field(min_length=1, max_length=1_000_000)
    timeout_s: float = Field(300, description="300 by default", gt=0)


def callable_in_cells(tool: Tool[Any]) -> bool:
    return not tool.in_stages


def _prepare(arguments: PythonArguments, context: ToolContext) -> Action:
    code = arguments.code
    if "\0" in code or well_formed(code) != code:
        raise ToolError("The code must be text, with no NUL or half of a surrogate pair.")
    if marker := MARKER.search(code):
        raise ToolError(f"{marker[0]} only stands for a secret. Have the code read it from its file or variable.")

    first_line, *other_lines = code.strip().split("\n")
    summary = f"Python: {one_line(first_line, limit=120)}"
    if other_lines:
        summary += f" (+{count(len(other_lines), 'line')})"
    intent = Intent("command", summary, preview=code, path=context.workspace.root, sandbox=placement(context))
    return Action(intent, partial(_run, arguments, context))


async def _run(arguments: PythonArguments, context: ToolContext) -> ToolResult | NestedCall:
    """Start the cell, or go on with it if a tool that it called has now given its result."""
    interpreter = context.engine.interpreter
    open_call = context.state.open_call(context.call_id)
    if open_call and open_call.nested_result:
        step = await interpreter.resume(open_call.nested_result.output, ok=open_call.nested_result.outcome == "ok")
    else:
        step = await interpreter.run(_make_cell(arguments, context), context)
    if isinstance(step, ToolRequested):
        return NestedCall(step.tool, step.arguments)
    return with_sandbox_report(ToolResult(step.output, step.outcome), context)


def _make_cell(arguments: PythonArguments, context: ToolContext) -> Cell:
    tools = {
        name: list(tool.parameters()["properties"]) for name, tool in context.tools.items() if callable_in_cells(tool)
    }
    return Cell(
        code=arguments.code,
        tools=tools,
        limit_s=min(arguments.timeout_s, LONGEST_S),
        timeout_advice=context.advice("execute_python", "If it needs longer, give a larger <timeout_s>."),
        is_first=not context.state.last_cell,
    )


EXECUTE_PYTHON = Tool(
    "execute_python",
    "Run Python code. Variables last from one call to the next. Gives what it prints and the value of its last line.",
    PythonArguments,
    _prepare,
    in_stages=True,
)
