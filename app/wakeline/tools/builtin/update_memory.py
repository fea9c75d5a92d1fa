from typing import Any

from pydantic import Field, field_validator

from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.memory import BLOCKS, LONGEST_STATEMENT
from wakeline.core.text import one_line
from wakeline.core.values import Statement
from wakeline.tools.tool import ESSENTIAL, Action, Arguments, Tool, ToolContext, ToolResult


class MemoryArguments(Arguments):
    added: list[str] = Field([], description="Short statements", max_length=50, json_schema_extra=ESSENTIAL)
    removed: list[str] = Field([], description="Word for word", max_length=200)
    block: str = Field("current_context", json_schema_extra={"enum": list(BLOCKS)})

    @field_validator("added", "removed", mode="before")
    @classmethod
    def _accept_one_string(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given


def _to_statements(texts: list[str], block: str, context: ToolContext) -> list[Statement]:
    return [Statement(block, " ".join(context.secrets.mask(text).split())) for text in texts if text.strip()]


def _prepare(arguments: MemoryArguments, context: ToolContext) -> Action:
    block = arguments.block.strip().lower()
    if block not in BLOCKS:
        raise ToolError(f"There is no block called {one_line(arguments.block)!r}. The blocks are: {', '.join(BLOCKS)}.")
    added = _to_statements(arguments.added, block, context)
    removed = _to_statements(arguments.removed, block, context)
    if not added and not removed:
        raise ToolError("Give the statements to keep as added, or those to forget as removed.")
    if removed and block == "history":
        raise ToolError("history is only ever added to. Add a statement that corrects it.")
    if any(len(statement.text) > LONGEST_STATEMENT for statement in added):
        raise ToolError(f"A statement may have {LONGEST_STATEMENT} characters. Make it shorter, or split it.")
    unknown = [statement.text for statement in removed if statement not in context.state.memory]

    async def run() -> ToolResult:
        await context.engine.remember(added, removed)
        if unknown:
            return ToolResult(f"Saved. These were not in {block}: {'; '.join(unknown)}")
        return ToolResult("Saved.")

    changes = [*(f"+ {statement.text}" for statement in added), *(f"- {statement.text}" for statement in removed)]
    summary = f"Memory, {block}: {one_line(' '.join(changes), limit=200)}"
    return Action(Intent("session", summary, "\n".join(changes), repeatable=True), run)


UPDATE_MEMORY = Tool(
    "update_memory",
    "Remember the sentences in `added`. They go into one block of your memory, and those in `removed` leave it.",
    MemoryArguments,
    _prepare,
)
