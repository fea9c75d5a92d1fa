"""A plan as the Markdown checklist that people and models read and write."""

import re
from collections.abc import Iterable

from wakeline.core.values import Step

MOST_STEPS = 20
LONGEST_STEP = 500  # characters
_MARKS = {"pending": " ", "in_progress": ">", "done": "x"}
_LINE = re.compile(r"\s*(?:(?:[-*+]|\d+[.)])\s+){0,2}(?:\[([ >xX]?)\]\s*)?(.*)")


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
