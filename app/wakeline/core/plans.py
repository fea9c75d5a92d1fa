"""A plan as the Markdown checklist that people and models read and write."""

import re
from collections.abc import Iterable

from wakeline.core.values import Step

MOST_STEPS = 20
LONGEST_STEP = 500
_MARKS = {"pending": " ", "in_progress": ">", "done": "x"}
_LINE = re.compile(r"\s*(?:(?:[-*+]|\d+[.)])\s+){0,2}(?:\[([ >xX]?)\]\s*)?(.*)")


def checklist(steps: Iterable[Step]) -> str:
    return "\n".join(f"- [{_MARKS.get(step.status, ' ')}] {step.content}" for step in steps)


def read_checklist(text: str) -> tuple[Step, ...]:
    """Each line is a step. Its bullet and its box may be left out."""
    matches = filter(None, map(_LINE.match, text.splitlines()))
    return tuple(
        Step(match[2].strip(), "done" if match[1] in ("x", "X") else "in_progress" if match[1] == ">" else "pending")
        for match in matches
        if match[2].strip()
    )
