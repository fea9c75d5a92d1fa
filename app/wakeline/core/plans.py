"""A plan as the Markdown that people and models read and write: a design, and then a checklist."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from wakeline.core.errors import UsageError
from wakeline.core.values import Step

MOST_STEPS = 20
LONGEST_STEP = 500  # characters
LONGEST_DESIGN = 20_000  # characters
_STEPS_HEADING = "## Steps"
_MARKS = {"pending": " ", "in_progress": ">", "done": "x"}
_LINE = re.compile(r"\s*(?:(?:[-*+]|\d+[.)])\s+){0,2}(?:\[([ >xX]?)\]\s*)?(.*)")
_LIST_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s")
_BOXED_ITEM = re.compile(r"\s*(?:(?:[-*+]|\d+[.)])\s+){0,2}\[[ >xX]?\]\s")
_HEADING = re.compile(r"#{1,6}\s")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")


@dataclass(frozen=True, slots=True)
class Plan:
    steps: tuple[Step, ...] = ()
    design: str = ""  # This is Markdown.

    @property
    def markdown(self) -> str:
        """Return the text that `read_plan` reads. The heading keeps the steps apart from any list in the design."""
        if not self.design:
            return checklist(self.steps)
        return f"{self.design}\n\n{_STEPS_HEADING}\n{checklist(self.steps)}"


def checklist(steps: Iterable[Step]) -> str:
    return "\n".join(f"- [{_MARKS.get(step.status, ' ')}] {step.content}" for step in steps)


def read_checklist(text: str) -> tuple[Step, ...]:
    """Read each line as a step. Its bullet and its box may be left out."""
    steps = []
    for match in filter(None, map(_LINE.match, text.splitlines())):
        mark = match[1]
        content = match[2].strip()
        if not content:
            continue
        if mark in ("x", "X"):
            steps.append(Step(content, "done"))
        elif mark == ">":
            steps.append(Step(content, "in_progress"))
        else:
            steps.append(Step(content, "pending"))
    return tuple(steps)


def read_plan(text: str) -> Plan:
    """Take a plan's text apart. Its checklist follows the heading `## Steps`, or else begins at the first box.

    All around the checklist is the design. In a text with neither the heading nor a box, every line is a step.
    """
    lines = text.splitlines()
    headings = [index for index, line in enumerate(lines) if line.strip().lower() == _STEPS_HEADING.lower()]
    if headings:
        before = lines[: headings[-1]]
        rest = lines[headings[-1] + 1 :]
    elif boxes := list(_boxes_outside_code(lines)):
        before = lines[: boxes[0]]
        rest = lines[boxes[0] :]
    else:
        return Plan(read_checklist(text))
    items, after = _split_off_checklist(rest)
    parts = ("\n".join(part).strip() for part in (before, after))
    return Plan(read_checklist("\n".join(items)), design="\n\n".join(filter(None, parts)))


def _boxes_outside_code(lines: list[str]) -> Iterator[int]:
    """Yield the index of each line that begins with a box and is in no code block."""
    fence = ""
    for index, line in enumerate(lines):
        if fence:
            if line.strip().startswith(fence):
                fence = ""
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif _BOXED_ITEM.match(line):
            yield index


def _split_off_checklist(lines: list[str]) -> tuple[list[str], list[str]]:
    """Return the items with which the lines begin, and the lines from the first heading or paragraph after them."""
    items: list[str] = []
    follows_gap = False
    for index, line in enumerate(lines):
        if not line.strip():
            follows_gap = bool(items)
            continue
        is_item = _LIST_ITEM.match(line) or _BOXED_ITEM.match(line)
        if _HEADING.match(line) or (follows_gap and not is_item):
            return items, lines[index:]
        if items and line[0].isspace() and not is_item:  # An editor has wrapped a long step.
            items[-1] += f" {line.strip()}"
        else:
            items.append(line)
        follows_gap = False
    return items, []


def check_plan(plan: Plan) -> None:
    """Raise UsageError if a plan that the user has written cannot be accepted."""
    if not 0 < len(plan.steps) <= MOST_STEPS or any(len(step.content) > LONGEST_STEP for step in plan.steps):
        raise UsageError(f"A plan has 1 to {MOST_STEPS} steps, of up to {LONGEST_STEP} characters each.")
    if len(plan.design) > LONGEST_DESIGN:
        raise UsageError(f"A plan's design has at most {LONGEST_DESIGN:,} characters.")
