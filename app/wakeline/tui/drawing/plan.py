"""A plan and a review's findings as lines of the screen."""

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.core.events import ReviewFinished
from wakeline.core.findings import NumberedFinding
from wakeline.core.plans import Plan
from wakeline.core.values import Step
from wakeline.host.display.notices import finding_notice, review_verdict
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.notices import draw_notice
from wakeline.tui.drawing.text import BLANK, BOLD, PLAIN, action_of, draw_text
from wakeline.tui.drawing.wrapping import segment_for, wrap_rows

_EMPTY = "None yet. F7 plans first"


def _draw_bullet(mark: Segment, text: str, style: Style, *, width: int) -> list[Strip]:
    strips = []
    lead = f"{mark.text} "
    for row in wrap_rows(text, width - 2):
        strips.append(Strip([Segment(lead, mark.style), segment_for(row, style)]))
        lead = "  "
    return strips


def _draw_steps(steps: tuple[Step, ...], width: int, palette: Palette) -> list[Strip]:
    strips: list[Strip] = []
    for step in steps:
        if step.status == "done":
            strips += _draw_bullet(Segment("✓", palette.good), step.content, palette.muted, width=width)
        elif step.status == "in_progress":
            strips += _draw_bullet(Segment("●", palette.accent), step.content, BOLD, width=width)
        else:
            strips += _draw_bullet(Segment("○", palette.muted), step.content, PLAIN, width=width)
    return strips


def _draw_design(design: str, width: int, palette: Palette) -> list[Strip]:
    """Draw the Markdown as a reply's is, but without the buttons that copy code, which only the chat answers."""
    if not design:
        return []
    from wakeline.tui.drawing.markdown import draw_markdown  # The first frame needs no parser and no highlighter.

    def without_button(segment: Segment) -> Segment:
        is_button = segment.style and action_of(segment.style)
        return Segment(" " * segment.cell_length, palette.raised) if is_button else segment

    return [Strip(map(without_button, strip)) for strip in draw_markdown(design, width, palette)]


def _draw_review(
    review: ReviewFinished | None, findings: tuple[NumberedFinding, ...], width: int, palette: Palette
) -> list[Strip]:
    """Draw the turn's review. After the next message, that of an earlier turn stays while any of it is open."""
    if review:
        name = f"Review, round {review.round}" if review.round else "Review"
        strips = draw_text(f"{name}: {review_verdict(review)}", width, BOLD)
        if review.doubt:
            strips += draw_text(review.doubt, width, palette.warning)
    elif any(not finding.decision for finding in findings):
        strips = draw_text("The last review", width, BOLD)
    else:
        return []
    for finding in findings:
        strips += draw_notice(finding_notice(finding), width, palette)
    return strips


def count_done(steps: tuple[Step, ...]) -> int:
    return sum(step.status == "done" for step in steps)


def _draw_progress(steps: tuple[Step, ...], width: int, palette: Palette) -> list[Strip]:
    if not steps:
        return []
    filled = width * count_done(steps) // len(steps)
    bar = Strip([Segment("━" * filled, palette.good), Segment("─" * (width - filled), palette.faint)])
    return [bar, *_draw_steps(steps, width, palette)]


def _with_gaps(*blocks: list[Strip]) -> list[Strip]:
    strips: list[Strip] = []
    for block in filter(None, blocks):
        strips += [BLANK, *block] if strips else block
    return strips


def draw_offered_plan(plan: Plan, width: int, palette: Palette) -> list[Strip]:
    """Draw a plan that waits to be accepted, in the order in which it is written."""
    return _with_gaps(_draw_design(plan.design, width, palette), _draw_steps(plan.steps, width, palette))


def draw_plan(
    plan: Plan, review: ReviewFinished | None, findings: tuple[NumberedFinding, ...], width: int, palette: Palette
) -> list[Strip]:
    """Draw the plan pane. What changes comes first, and the design last."""
    strips = _with_gaps(
        _draw_progress(plan.steps, width, palette),
        _draw_review(review, findings, width, palette),
        _draw_design(plan.design, width, palette),
    )
    return strips or draw_text(_EMPTY, width, palette.muted)
