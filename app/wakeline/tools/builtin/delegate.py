from pydantic import BaseModel, ConfigDict, Field

from wakeline.core.intent import Intent
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.tools.tool import Action, Arguments, SubagentTask, Suspended, Tool, ToolContext, ToolResult

_MOST_LABEL_CHARACTERS = 30
_TASK_SCHEMA: Json = {
    "type": "object",
    "properties": {name: {"type": "string"} for name in ("label", "task", "context")},
    "required": ["label", "task"],
}


class Task(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, defer_build=True)
    label: str | None = None
    task: str = Field(min_length=1)
    context: str | None = None


class DelegateArguments(Arguments):
    tasks: list[Task] = Field(
        min_length=1,
        max_length=4,
        description="Each with label, task and context",
        json_schema_extra={"items": _TASK_SCHEMA},
    )


def _for_subagent(task: Task, number: int) -> SubagentTask:
    label = one_line(task.label or f"task {number}", _MOST_LABEL_CHARACTERS)
    if task.context:
        return SubagentTask(label, f"{task.task}\n\nContext:\n{task.context}")
    return SubagentTask(label, task.task)


def _prepare(arguments: DelegateArguments, context: ToolContext) -> Action:
    tasks = [_for_subagent(task, number) for number, task in enumerate(arguments.tasks, 1)]

    async def run() -> ToolResult | Suspended:
        reports = await context.engine.delegate(context.call_id, tasks)
        return Suspended() if reports is None else ToolResult(reports)

    summary = f"Delegate {', '.join(task.label for task in tasks)}"
    preview = "\n\n".join(f"{task.label}: {task.text}" for task in tasks)
    return Action(Intent("session", summary, preview, repeatable=True), run)


DELEGATE = Tool(
    "delegate",
    "Give 1 to 4 independent tasks to sub-agents, which work side by side and report back. They see nothing of this "
    "conversation, so say all that they need, and never have two edit one file.",
    DelegateArguments,
    _prepare,
    in_stages=True,
)
