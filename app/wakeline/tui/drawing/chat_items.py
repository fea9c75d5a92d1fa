"""Each kind of chat item as lines of the screen."""

import re

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.core.text import count
from wakeline.host.display.items import Call, Item, Message, Notice, Receipt, Reply
from wakeline.tui.drawing.calls import draw_call
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.notices import draw_notice
from wakeline.tui.drawing.text import BLANK, BOLD, PLAIN, button, draw_text, fit
from wakeline.tui.drawing.welcome import Welcome, draw_welcome
from wakeline.tui.drawing.wrapping import segment_for, wrap_rows

# These limit what is shown of an item that has not been expanded.
_MESSAGE_LINES = 40
_MESSAGE_CHARACTERS = 8000
_THINKING_LINES = 3
_THINKING_CHARACTERS = 600
# This matches a receipt's line for a command that did not end well.
_FAILED_COMMAND = r"\$ .*\((?!exit 0\)|ok\)|running|stopped)[^()]*\)$"


def draw_item(item: Item, width: int, palette: Palette, *, expanded: bool) -> list[Strip]:
    match item:
        case Message():
            return _draw_message(item, width, palette, expanded=expanded)
        case Reply():
            return _draw_reply(item, width, palette, expanded=expanded)
        case Call():
            return draw_call(item, width, palette, expanded=expanded)
        case Receipt():
            return _draw_receipt(item, width, palette)
        case Welcome(is_over=False):
            return draw_welcome(item, width, palette)
        case Notice():
            return draw_notice(item, width, palette)


def is_cut_short(message: Message) -> bool:
    """Tell whether the message is too long to be shown whole until it is expanded."""
    return len(_start_of(message)) < len(message.text.rstrip())


def _start_of(message: Message) -> str:
    lines = message.text[:_MESSAGE_CHARACTERS].split("\n")
    return "\n".join(lines[:_MESSAGE_LINES])


def _draw_message(message: Message, width: int, palette: Palette, *, expanded: bool) -> list[Strip]:
    text = message.text if expanded else _start_of(message)
    if len(text) < len(message.text.rstrip()):
        text += f"\n… {count(len(message.text) - len(text), 'more character')}; click to show"
    bar = Segment("▎ ", palette.raised + palette.accent)
    rows = wrap_rows(text.strip("\n"), width - 3)
    strips = [Strip([bar, segment_for(row, palette.raised)]) for row in rows]
    for image in message.images:
        strips.append(Strip([bar, Segment(fit(f"Image: {image.name}", width - 3), palette.raised + palette.muted)]))
    return [strip.extend_cell_length(width, palette.raised) for strip in strips]


def _draw_receipt(receipt: Receipt, width: int, palette: Palette) -> list[Strip]:
    heading, *lines = receipt.text.split("\n")
    rows = draw_text(heading, width - 2, palette.muted + BOLD)
    for line in lines:
        rows += draw_text(line, width - 2, _style_of_receipt_line(line, palette))
    style = palette.raised + palette.accent
    gap = Segment(" ", PLAIN)
    buttons = []
    if receipt.changed:
        buttons += [button(" Diff ", style, f"/diff #{receipt.turn}"), gap]
    buttons += [button(" Rewind ", style, f"/rewind --to {receipt.turn}"), gap]
    rows.append(Strip(buttons))
    return [Strip([Segment("│ ", palette.faint), *row]) for row in rows]


def _style_of_receipt_line(line: str, palette: Palette) -> Style:
    if line.startswith("A check passed"):
        return palette.good
    if line.startswith(("A check failed", "Blocked")):
        return palette.bad
    if line.startswith(("No check", "Denied", "Changed beyond", "What commands")) or re.match(_FAILED_COMMAND, line):
        return palette.warning
    return palette.muted


def _draw_reply(reply: Reply, width: int, palette: Palette, *, expanded: bool) -> list[Strip]:
    from wakeline.tui.drawing.markdown import draw_markdown  # The first frame needs no parser and no highlighter.

    strips = _draw_reasoning(reply, width, palette, expanded=expanded)
    if reply.text.strip():
        if strips:
            strips.append(BLANK)
        strips += draw_markdown(reply.text, width, palette)
    if reply.stage == "cut":
        strips += draw_text("… cut off", width, palette.warning)
    return strips


def _draw_reasoning(reply: Reply, width: int, palette: Palette, *, expanded: bool) -> list[Strip]:
    reasoning = reply.reasoning.strip()
    if not reasoning:
        return []
    is_thinking = reply.stage == "streaming" and not reply.text
    label = "Thinking…" if is_thinking else f"Reasoning ({count(len(reasoning.split()), 'word')})"
    arrow = "▾" if expanded else "▸"
    strips = draw_text(f"{arrow} {label}", width, palette.muted)
    style = palette.muted + Style(italic=True)
    if expanded:
        strips += draw_text(reasoning, width, style, indent="  ")
    elif is_thinking:
        strips += draw_text(reasoning[-_THINKING_CHARACTERS:], width, style, indent="  ")[-_THINKING_LINES:]
    return strips
