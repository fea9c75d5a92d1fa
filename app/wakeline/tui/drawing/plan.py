"""A plan's steps and a review's findings as lines of the screen."""

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.core.events import ReviewFinished
from wakeline.core.values import Step
from wakeline.host.display.notices import review_verdict
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import BLANK, BOLD, PLAIN, lines, wrap

_EMPTY = "No plan yet. The agent's steps and a review's findings show here. F7 has it plan first."


def _bullet(mark: str, mark_style: Style, text: str, style: Style, width: int) -> list[Strip]:
    rows = enumerate(wrap(text, width - 2))
    return [Strip([Segment("  " if at else f"{mark} ", mark_style), Segment(row, style)]) for at, row in rows]


def draw_steps(steps: tuple[Step, ...], width: int, palette: Palette) -> list[Strip]:
    looks = {
        "done": ("✓", palette.good, palette.muted),
        "in_progress": ("●", palette.accent, BOLD),
        "pending": ("○", palette.muted, PLAIN),
    }
    strips: list[Strip] = []
    for step in steps:
        mark, mark_style, style = looks.get(step.status, looks["pending"])
        strips += _bullet(mark, mark_style, step.content, style, width)
    return strips


def draw_plan(steps: tuple[Step, ...], review: ReviewFinished | None, width: int, palette: Palette) -> list[Strip]:
    strips: list[Strip] = []
    if steps:
        full = width * sum(step.status == "done" for step in steps) // len(steps)
        strips.append(Strip([Segment("━" * full, palette.good), Segment("─" * (width - full), palette.faint)]))
    strips += draw_steps(steps, width, palette)
    if review:
        name = f"Review, round {review.round}" if review.round else "Review"
        strips += [BLANK] * bool(steps) + lines(f"{name}: {review_verdict(review)}", width, BOLD)
        strips += lines(review.doubt, width, palette.warning) if review.doubt else []
        for finding in review.findings:
            strips += _bullet("!", palette.warning, finding.text, PLAIN, width)
            strips += lines(finding.place, width, palette.muted, "  ") if finding.place else []
    return strips or lines(_EMPTY, width, palette.muted)
