"""A plan's steps and a review's findings as lines of the screen."""

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.core.events import ReviewFinished
from wakeline.core.values import Step
from wakeline.host.display.notices import review_verdict
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import BLANK, BOLD, PLAIN, draw_text, wrap

_EMPTY = "No plan yet. The agent's steps and a review's findings show here. F7 has it plan first."


def _draw_bullet(mark: Segment, text: str, style: Style, *, width: int) -> list[Strip]:
    strips = []
    lead = f"{mark.text} "
    for row in wrap(text, width - 2):
        strips.append(Strip([Segment(lead, mark.style), Segment(row, style)]))
        lead = "  "
    return strips


def draw_steps(steps: tuple[Step, ...], width: int, palette: Palette) -> list[Strip]:
    strips: list[Strip] = []
    for step in steps:
        if step.status == "done":
            strips += _draw_bullet(Segment("✓", palette.good), step.content, palette.muted, width=width)
        elif step.status == "in_progress":
            strips += _draw_bullet(Segment("●", palette.accent), step.content, BOLD, width=width)
        else:
            strips += _draw_bullet(Segment("○", palette.muted), step.content, PLAIN, width=width)
    return strips


def _draw_review(review: ReviewFinished, width: int, palette: Palette) -> list[Strip]:
    name = f"Review, round {review.round}" if review.round else "Review"
    strips = draw_text(f"{name}: {review_verdict(review)}", width, BOLD)
    if review.doubt:
        strips += draw_text(review.doubt, width, palette.warning)
    for finding in review.findings:
        strips += _draw_bullet(Segment("!", palette.warning), finding.text, PLAIN, width=width)
        if finding.place:
            strips += draw_text(finding.place, width, palette.muted, indent="  ")
    return strips


def count_done(steps: tuple[Step, ...]) -> int:
    return sum(step.status == "done" for step in steps)


def draw_plan(steps: tuple[Step, ...], review: ReviewFinished | None, width: int, palette: Palette) -> list[Strip]:
    strips: list[Strip] = []
    if steps:
        filled = width * count_done(steps) // len(steps)
        strips.append(Strip([Segment("━" * filled, palette.good), Segment("─" * (width - filled), palette.faint)]))
        strips += draw_steps(steps, width, palette)
    if steps and review:
        strips.append(BLANK)
    if review:
        strips += _draw_review(review, width, palette)
    return strips or draw_text(_EMPTY, width, palette.muted)
