from typing import Any

from pydantic import Field

from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.secrets import MARKER
from wakeline.core.text import count, one_line, well_formed
from wakeline.core.tool_traits import ToolKind, ToolTraits
from wakeline.tools.builtin.execute_command import LONGEST_S
from wakeline.tools.execution.shells import placement, with_refusals
from wakeline.tools.tool import Action, Arguments, Tool, ToolContext, ToolResult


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

    async def run() -> ToolResult:
        interpreter, own = context.engine.interpreter, context.state.open_call(context.call_id)
        if own and own.nested_result:
            result = await interpreter.go_on(own.nested_result.output, ok=own.nested_result.outcome == "ok")
            return with_refusals(result, context)
        tools = {
            name: list(tool.parameters()["properties"])
            for name, tool in context.tools.items()
            if callable_in_cells(tool)
        }
        result = await interpreter.run(code, min(arguments.timeout_s, LONGEST_S), tools, context)
        return with_refusals(result, context)

    lines = code.strip().split("\n")
    summary = f"Python: {one_line(lines[0], 120)}" + f" (+{count(len(lines) - 1, 'line')})" * (len(lines) > 1)
    return Action(Intent("command", summary, code, context.workspace.root, sandbox=placement(context)), run)


EXECUTE_PYTHON = Tool(
    "execute_python",
    "Run Python code. Variables last from one call to the next. Gives what it prints and the value of its last line.",
    PythonArguments,
    _prepare,
    in_stages=True,
    traits=ToolTraits(
        kind=ToolKind.PYTHON,
        opt_in=True,
        aliases=("run_code",),
        approval_title="Run this Python",
        preview_language="python",
        source_argument="code",
    ),
)
