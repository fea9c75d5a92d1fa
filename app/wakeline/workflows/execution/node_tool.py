"""A node's work that no tool does, such as keeping a note, as a tool for the gate to judge and run."""

from typing import Any

from pydantic import ConfigDict

from wakeline.core.errors import StorageError, ToolError, WakelineError
from wakeline.core.intent import Intent
from wakeline.core.text import one_line, to_json
from wakeline.core.values import Json
from wakeline.engine.runtime import Runtime
from wakeline.tools.tool import Action, Arguments, Tool, ToolContext, ToolResult
from wakeline.workflows.definition.pin_values import NodeError
from wakeline.workflows.interpreter.needs import Call, Work


class _AnyArguments(Arguments):
    model_config = ConfigDict(extra="allow")


class OwnWork:
    def __init__(self, runtime: Runtime, need: Work, call: Call) -> None:
        self.result: Json | None = None
        self.tool: Tool[Any] = Tool(call.tool, "", _AnyArguments, self._prepare, side_by_side=True)
        self._runtime, self._need, self._call = runtime, need, call

    def _prepare(self, _: Arguments, context: ToolContext) -> Action:
        arguments = to_json(context.secrets.mask_all(self._call.arguments))
        summary = f"{self._call.tool} {one_line(arguments, 200)}"
        return Action(Intent("session", summary, arguments, repeatable=True), self._run)

    async def _run(self) -> ToolResult:
        try:
            self.result = await self._need.do(self._runtime)
        except StorageError:
            raise
        except (NodeError, WakelineError) as error:
            raise ToolError(str(error)) from None
        return ToolResult("Done.")
