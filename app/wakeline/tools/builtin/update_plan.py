from dataclasses import asdict
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from wakeline.core.errors import ToolError
from wakeline.core.events import PlanUpdated
from wakeline.core.intent import Intent
from wakeline.core.plans import LONGEST_STEP, MOST_STEPS, checklist, read_checklist
from wakeline.core.text import count
from wakeline.core.tool_traits import ToolKind, ToolTraits
from wakeline.core.values import Json, Step
from wakeline.tools.tool import Action, Arguments, Tool, ToolContext, ToolResult

_OTHER_WORDS = {"completed": "done", "complete": "done", "todo": "pending", "in-progress": "in_progress"}
_SHAPE: Json = {
    "type": "object",
    "properties": {
        "content": {"type": "string"},
        "status": {"type": "string", "enum": ["pending", "in_progress", "done"]},
    },
    "required": ["content", "status"],
}


class Todo(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, defer_build=True)
    content: str = Field(min_length=1, max_length=LONGEST_STEP)
    status: Literal["pending", "in_progress", "done"] = "pending"
    blocked_by: list[str] | None = None

    @field_validator("status", mode="before")
    @classmethod
    def _in_our_words(cls, word: Any) -> Any:
        return _OTHER_WORDS.get(word.lower(), word.lower()) if isinstance(word, str) else word or "pending"


class PlanArguments(Arguments):
    todos: list[Todo] = Field(
        max_length=MOST_STEPS,
        description="Every step, each with content and status",
        json_schema_extra={"items": _SHAPE},
    )

    @field_validator("todos", mode="before")
    @classmethod
    def _from_lines(cls, given: Any) -> Any:
        items = [given] if isinstance(given, str) and not given.lstrip().startswith("[{") else given
        if not isinstance(items, list):
            return given
        lists = (map(asdict, read_checklist(item)) if isinstance(item, str) else [item] for item in items)
        return [todo for todos in lists for todo in todos]


def _remarks(todos: list[Todo], before: tuple[Step, ...]) -> list[str]:
    kept = {todo.content for todo in todos}
    unfinished = {f"t{at}" for at, todo in enumerate(todos, 1) if todo.status != "done"}
    remarks = [
        f"t{at} is blocked by {', '.join(blockers)}."
        for at, todo in enumerate(todos, 1)
        if todo.status != "done" and (blockers := sorted(unfinished.intersection(todo.blocked_by or ())))
    ]
    if dropped := [step.content for step in before if step.status != "done" and step.content not in kept]:
        remarks.append(f"These unfinished steps were dropped: {'; '.join(dropped)}")
    if sum(todo.status == "in_progress" for todo in todos) > 1:
        remarks.append("Keep one step in progress at a time.")
    return remarks


def _prepare(arguments: PlanArguments, context: ToolContext) -> Action:
    state, steps = context.state, tuple(Step(" ".join(todo.content.split()), todo.status) for todo in arguments.todos)
    done = sum(step.status == "done" for step in steps)
    summary = f"Plan: {done} of {len(steps)} done" if done else f"Plan: {count(len(steps), 'step')}"
    if not state.planning:
        output = " ".join([f"{summary}." if steps else "The plan is cleared.", *_remarks(arguments.todos, state.plan)])
    elif steps:
        output = f"The plan is accepted. Carry it out now, starting with the first step.\n{checklist(steps)}"
    else:
        raise ToolError("The plan is empty. List the steps that you mean to take.")

    async def run() -> ToolResult:
        return ToolResult(output, event=PlanUpdated(steps, accepted=state.planning))

    return Action(Intent("plan" if state.planning else "session", summary, checklist(steps), repeatable=True), run)


UPDATE_PLAN = Tool(
    "update_plan",
    "Write the plan, where todos is the list of its steps. Use it for tasks of three steps or more, and send the whole "
    "list again as you start and finish each.",
    PlanArguments,
    _prepare,
    traits=ToolTraits(
        kind=ToolKind.PLAN,
        for_subagents=False,
        offered_if=lambda audience: audience.plan_mode or not audience.small_window,
        aliases=("TodoWrite", "write_todos"),
        argument_aliases={"todos": ("steps", "plan", "items")},
        keeps_result=True,
    ),
)
