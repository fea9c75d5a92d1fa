"""The step for a node's work that no tool does, such as keeping a note. It becomes a tool for the gate to judge."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import ConfigDict

from wakeline.core.errors import StorageError, ToolError, WakelineError
from wakeline.core.intent import Intent
from wakeline.core.text import one_line, to_json
from wakeline.core.values import Json
from wakeline.engine.runtime import Runtime
from wakeline.tools.tool import Action, Arguments, Tool, ToolContext, ToolResult
from wakeline.workflows.errors import NODE_ERRORS
from wakeline.workflows.execution.step_runtime import StepRuntime
from wakeline.workflows.execution.tool_steps import call_tool
from wakeline.workflows.interpreter.needs import CallTool, Work

_LONGEST_SUMMARY_CHARACTERS = 200


async def do_work(lead: Runtime, thread: str, work: Work) -> Json | None:
    """Do the work if the gate allows it, and return its result, or None while it waits for the user."""
    assert work.judged_as
    work_tool = _WorkTool(lead, work, work.judged_as)
    if not await call_tool(_WorkRuntime(lead, thread, work_tool.tool), replace(work.judged_as, own=True)):
        return None
    if work_tool.result is None:  # The call finished before a crash, which lost its result. It is harmless to repeat.
        return await work.do(lead)
    return work_tool.result


class _AnyArguments(Arguments):
    model_config = ConfigDict(extra="allow")


class _WorkTool:
    def __init__(self, runtime: Runtime, work: Work, call: CallTool) -> None:
        self.result: Json | None = None
        self.tool: Tool[Any] = Tool(call.tool, "", _AnyArguments, self._prepare, side_by_side=True)
        self._runtime = runtime
        self._work = work
        self._call = call

    def _prepare(self, _: Arguments, context: ToolContext) -> Action:
        arguments = to_json(context.secrets.mask_all(self._call.arguments))
        summary = f"{self._call.tool} {one_line(arguments, _LONGEST_SUMMARY_CHARACTERS)}"
        return Action(Intent("session", summary, arguments, repeatable=True), self._run)

    async def _run(self) -> ToolResult:
        try:
            self.result = await self._work.do(self._runtime)
        except StorageError:
            raise
        except (*NODE_ERRORS, WakelineError) as error:
            raise ToolError(str(error)) from None
        return ToolResult("Done.")


class _WorkRuntime(StepRuntime):
    def __init__(self, lead: Runtime, thread: str, tool: Tool[Any]) -> None:
        super().__init__(lead, thread)
        self._tool = tool

    @property
    def node_tools(self) -> Mapping[str, Tool[Any]]:
        return {self._tool.name: self._tool}
