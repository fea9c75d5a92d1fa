from pydantic import Field

from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.text import one_line
from wakeline.tools.tool import ESSENTIAL, Action, Arguments, Tool, ToolContext, ToolResult


class RecallArguments(Arguments):
    query: str = Field("", max_length=2000, json_schema_extra=ESSENTIAL)
    span_id: int | None = Field(None, description="Search only this span or, with no query, read it")
    offset: int = Field(0, ge=0)


def _prepare(arguments: RecallArguments, context: ToolContext) -> Action:
    query = arguments.query.strip()
    span = arguments.span_id
    if not query and span is None:
        raise ToolError("Give a query with the words to look for.")

    async def run() -> ToolResult:
        return ToolResult(await context.engine.recall(query, span, arguments.offset, context.room))

    subject = one_line(query) or f"span {span}"
    return Action(Intent("read", f"Recall {subject}", repeatable=True), run)


RECALL_MEMORY = Tool(
    "recall_memory",
    "Search the user's saved notes, and the original text of earlier conversation that has been summarised.",
    RecallArguments,
    _prepare,
)
