from dataclasses import asdict
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from wakeline.core.errors import ToolError
from wakeline.core.events import PlanUpdated
from wakeline.core.intent import Intent
from wakeline.core.plans import LONGEST_DESIGN, LONGEST_STEP, MOST_STEPS, Plan, checklist, read_checklist, read_plan
from wakeline.core.state import State
from wakeline.core.text import count
from wakeline.core.values import Json, Step
from wakeline.tools.tool import Action, Arguments, Tool, ToolContext, ToolResult

_STATUS_ALIASES = {"completed": "done", "complete": "done", "todo": "pending", "in-progress": "in_progress"}
_TODO_SCHEMA: Json = {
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
    def _accept_aliases(cls, status: Any) -> Any:
        if isinstance(status, str):
            return _STATUS_ALIASES.get(status.lower(), status.lower())
        return status or "pending"


class PlanArguments(Arguments):
    todos: list[Todo] = Field(max_length=MOST_STEPS, json_schema_extra={"items": _TODO_SCHEMA})
    design: str = Field("", max_length=LONGEST_DESIGN, description="In plan mode: approach and risks, in Markdown")

    @model_validator(mode="before")
    @classmethod
    def _accept_whole_plans(cls, given: Any) -> Any:
        """Take a single text in place of the steps as the whole plan in Markdown, which is how the user edits one."""
        match given:
            case {"todos": str(text) | [str(text)]} if not text.lstrip().startswith("[{"):
                plan = read_plan(text)
                return {"design": plan.design, **given, "todos": [asdict(step) for step in plan.steps]}
        return given

    @field_validator("todos", mode="before")
    @classmethod
    def _accept_checklists(cls, value: Any) -> Any:
        """Read each text in the list as a checklist. A broken list of JSON is left to be refused."""
        if not isinstance(value, list):
            return value
        todos = []
        for item in value:
            if isinstance(item, str):
                todos += [asdict(step) for step in read_checklist(item)]
            else:
                todos.append(item)
        return todos


def _remarks(todos: list[Todo], before: tuple[Step, ...]) -> list[str]:
    """Return what the model should be told about its new plan, given the plan before it."""
    remarks = []
    unfinished = {f"t{number}": todo for number, todo in enumerate(todos, 1) if todo.status != "done"}
    for todo_id, todo in unfinished.items():
        if blockers := unfinished.keys() & set(todo.blocked_by or ()):
            remarks.append(f"{todo_id} is blocked by {', '.join(sorted(blockers))}.")
    kept = {todo.content for todo in todos}
    if dropped := [step.content for step in before if step.status != "done" and step.content not in kept]:
        remarks.append(f"These unfinished steps were dropped: {'; '.join(dropped)}")
    if sum(todo.status == "in_progress" for todo in todos) > 1:
        remarks.append("Keep one step in progress at a time.")
    return remarks


def _standing_design(state: State, steps: tuple[Step, ...]) -> str:
    """Return the design that the steps belong to, if they carry on the last plan, so that it need not be sent again."""
    was_just_accepted = bool(state.turn and state.turn.plan_accepted)
    shares_a_step = not {step.content for step in steps}.isdisjoint(step.content for step in state.plan)
    return state.design if steps and (was_just_accepted or shares_a_step) else ""


def _acceptance(plan: Plan, state: State, *, was_edited: bool) -> str:
    """Return what the model is told of an accepted plan. It knows the design, unless the user has edited that."""
    sentences = "The plan is accepted. Carry it out now, starting with the first step."
    if not state.settings.plan:
        sentences += " Plan mode is off from here on."
    return f"{sentences}\n{plan.markdown if was_edited else checklist(plan.steps)}"


def _prepare(arguments: PlanArguments, context: ToolContext) -> Action:
    state = context.state
    open_call = state.open_call(context.call_id)
    is_offer = state.planning or bool(open_call and open_call.offers_plan)
    steps = tuple(Step(" ".join(todo.content.split()), todo.status) for todo in arguments.todos)
    design = arguments.design.strip()
    done = sum(step.status == "done" for step in steps)
    summary = f"Plan: {done} of {len(steps)} done" if done else f"Plan: {count(len(steps), 'step')}"
    if not is_offer:
        plan = Plan(steps, design or _standing_design(state, steps))
        heading = f"{summary}." if steps else "The plan is cleared."
        output = " ".join([heading, *_remarks(arguments.todos, state.plan)])
    elif steps:
        plan = Plan(steps, design)
        output = _acceptance(plan, state, was_edited=bool(open_call and open_call.edits))
    else:
        raise ToolError("The plan is empty. List the steps that you mean to take.")

    async def run() -> ToolResult:
        return ToolResult(output, event=PlanUpdated(steps, accepted=is_offer, design=plan.design))

    return Action(Intent("plan" if is_offer else "session", summary, plan.markdown, repeatable=True), run)


UPDATE_PLAN = Tool(
    "update_plan",
    "Write the plan, whose steps are todos. Use it for three steps or more, and send them all again as you start and "
    "finish each.",
    PlanArguments,
    _prepare,
)
