"""A tool call in the chat as lines of the screen."""

from rich.segment import Segment
from textual.strip import Strip

from wakeline.core.text import count, revealed_start, to_json
from wakeline.host.display.items import OUTCOME_WORDS, Call
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import PLAIN, button, draw_text, fit

_OUTPUT_INDENT = "  │ "
# These limit the output that is shown of a call that has not been expanded.
_EXCERPT_CHARACTERS = 4000
_FINISHED_LINES = 4
_LIVE_LINES = 6
_FAILURE_LINES = 8
_TYPED_LINES = 30
_DIFF_LINES = 12


def draw_call(call: Call, width: int, palette: Palette, *, expanded: bool) -> list[Strip]:
    heading = _draw_heading(call, width, palette)
    if expanded:
        return [heading, *_draw_details(call, width, palette)]
    if call.diff and call.stage == "ok":
        return [heading, *_draw_start_of_diff(call.diff, width, palette)]
    return [heading, *_draw_excerpt(call, width, palette)]


def _mark_of(call: Call, palette: Palette) -> Segment:
    match call.stage:
        case "queued":
            return Segment("○", palette.muted)
        case "waiting":
            return Segment("?", palette.warning)
        case "running":
            return Segment("●", palette.accent)
        case "ok":
            return Segment("✓", palette.good)
        case "failed" | "blocked":
            return Segment("✗", palette.bad)
        case _:
            return Segment("!", palette.warning)


def _draw_heading(call: Call, width: int, palette: Palette) -> Strip:
    mark = _mark_of(call, palette)
    lead = f"  {mark.text} " if call.nested else f"{mark.text} "
    outcome = ""
    if call.stage not in ("queued", "waiting", "running", "ok"):
        outcome = f"  {OUTCOME_WORDS.get(call.stage, call.stage)}"
    ending = [Segment(outcome, mark.style)]
    if offered := call.button:
        ending += [Segment("  ", PLAIN), button(f" {offered.label} ", palette.raised + palette.accent, offered.command)]
    room = width - len(lead) - sum(segment.cell_length for segment in ending)
    title = fit(revealed_start(call.title, width * 2), max(room, 4))
    return Strip([Segment(lead, mark.style), Segment(title, palette.muted), *ending])


def _draw_diff(diff: str, width: int, palette: Palette) -> list[Strip]:
    from wakeline.tui.drawing.diffs import draw_diff  # The first frame does not need a highlighter.

    return [Strip([Segment("  ", PLAIN), *row]) for row in draw_diff(diff, width - 2, palette)]


def _draw_start_of_diff(diff: str, width: int, palette: Palette) -> list[Strip]:
    from wakeline.core.diffs import shortened  # The first frame compares no texts.

    start, lines_left_out = shortened(diff, _DIFF_LINES, longest_line=width)
    strips = _draw_diff(start, width, palette)
    if lines_left_out:
        strips += draw_text(f"… {count(lines_left_out, 'more changed line')}", width, palette.muted, indent="  ")
    return strips


def _draw_details(call: Call, width: int, palette: Palette) -> list[Strip]:
    """Draw the call's diff, or else all that it was given and all that it returned."""
    if call.diff:
        return _draw_diff(call.diff, width, palette)
    is_code = bool(call.tool) and not call.is_delegated
    strips = []
    if arguments := _describe_arguments(call):
        strips += draw_text(arguments, width, palette.muted, indent=_OUTPUT_INDENT, is_code=is_code)
    if call.output:
        strips += draw_text(call.output, width, indent=_OUTPUT_INDENT, is_code=is_code)
    return strips


def _describe_arguments(call: Call) -> str:
    main_argument = call.arguments.get(call.main_argument)
    if isinstance(main_argument, str):
        return main_argument
    return f"{call.tool} {to_json(call.arguments)}" if call.tool else ""


def _draw_excerpt(call: Call, width: int, palette: Palette) -> list[Strip]:
    """Draw the part of the output that the user should see without asking for it."""
    most_lines = _excerpt_lines(call)
    output = call.output.strip("\n")
    if call.stage == "ok" and not call.typed:  # The tick says as much.
        output = output.removesuffix("\n[Exit code 0]").removesuffix("(no output)")
    if not most_lines or not output.strip():
        return []
    if call.traits.runs_code and call.stage != "blocked":  # A command reports its failure at the end.
        end = output[-_EXCERPT_CHARACTERS:]
        return draw_text(end, width, palette.muted, indent=_OUTPUT_INDENT, is_code=True)[-most_lines:]
    start = output[:_EXCERPT_CHARACTERS]
    return draw_text(start, width, palette.muted, indent=_OUTPUT_INDENT)[:most_lines]


def _excerpt_lines(call: Call) -> int:
    if call.typed:
        return _TYPED_LINES
    has_users_words = call.is_question or (call.stage == "denied" and ":" in call.output)
    if has_users_words or call.stage in ("failed", "interrupted", "blocked"):
        return _FAILURE_LINES
    if call.stage == "running":
        return _LIVE_LINES
    return _FINISHED_LINES if call.traits.runs_code else 0
