"""Each kind of chat item as lines of the screen."""

import re

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.core.text import count, revealed_start, to_json
from wakeline.host.display.items import OUTCOME_WORDS, Call, Item, Message, Notice, Receipt, Reply
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import BLANK, BOLD, PLAIN, button, fit, lines, wrap

_LIVE_LINES = 6
_FAILURE_LINES = 8
_TYPED_LINES = 30
_MESSAGE_LINES = 40
_INKS = (  # for a receipt's lines
    ("good", "A check passed"),
    ("bad", r"A check failed|Blocked"),
    ("warning", r"No check|Denied|Changed beyond|What commands|\$ .*\((?!exit 0\)|ok\)|running|stopped)[^()]*\)$"),
    ("muted", ""),
)


def draw_item(item: Item, width: int, palette: Palette, *, toggled: bool) -> list[Strip]:
    """`toggled` is whether a click has opened it."""
    match item:
        case Message():
            return _message(item, width, palette, toggled)
        case Reply():
            return _reply(item, width, palette, toggled)
        case Call():
            return _call(item, width, palette, toggled)
        case Receipt():
            return _receipt(item, width, palette)
        case Notice(text=text, level=level):
            style = {"info": palette.muted, "warning": palette.warning, "error": palette.bad, "output": PLAIN}[level]
            return lines(text, width, style)


def _message(message: Message, width: int, palette: Palette, opened: bool) -> list[Strip]:
    text = message.text if opened else _start_of(message)
    if len(text) < len(message.text.rstrip()):
        text += f"\n… {count(len(message.text) - len(text), 'more character')}; click to show"
    bar = Segment("▎ ", palette.raised + palette.accent)
    rows = wrap(text.strip("\n"), width - 3)
    return [Strip([bar, Segment(row, palette.raised)]).extend_cell_length(width, palette.raised) for row in rows]


def is_cut_short(message: Message) -> bool:
    return len(_start_of(message)) < len(message.text.rstrip())


def _start_of(message: Message) -> str:
    return "\n".join(message.text[:8000].split("\n")[:_MESSAGE_LINES])


def _receipt(receipt: Receipt, width: int, palette: Palette) -> list[Strip]:
    head, *rest = receipt.text.split("\n")
    rows = lines(head, width - 2, palette.muted + BOLD)
    for line in rest:
        rows += lines(line, width - 2, getattr(palette, next(ink for ink, sign in _INKS if re.match(sign, line))))
    actions = [("Diff", f"/diff #{receipt.turn}")] * receipt.changed + [("Rewind", f"/rewind --to {receipt.turn}")]
    rows.append(
        Strip(
            [
                part
                for label, action in actions
                for part in (button(f" {label} ", palette.raised + palette.accent, action), Segment(" ", PLAIN))
            ]
        )
    )
    return [Strip([Segment("│ ", palette.faint), *row]) for row in rows]


def _reply(reply: Reply, width: int, palette: Palette, opened: bool) -> list[Strip]:
    from wakeline.tui.drawing.markdown import (
        draw_markdown,  # not before the first frame: it loads a parser and a highlighter
    )

    strips: list[Strip] = []
    if reasoning := reply.reasoning.strip():
        thinking = reply.stage == "streaming" and not reply.text
        label = "Thinking…" if thinking else f"Reasoning ({count(len(reasoning.split()), 'word')})"
        strips += lines(f"{'▾' if opened else '▸'} {label}", width, palette.muted)
        style = palette.muted + Style(italic=True)
        if opened or thinking:
            strips += (
                lines(reasoning, width, style, "  ") if opened else lines(reasoning[-600:], width, style, "  ")[-3:]
            )
    if reply.text.strip():
        strips += [BLANK] * bool(strips) + draw_markdown(reply.text, width, palette)
    return strips + (lines("… cut off", width, palette.warning) if reply.stage == "cut" else [])


def _call(call: Call, width: int, palette: Palette, opened: bool) -> list[Strip]:
    mark, style = {
        "queued": ("○", palette.muted),
        "waiting": ("?", palette.warning),
        "running": ("●", palette.accent),
        "ok": ("✓", palette.good),
        "failed": ("✗", palette.bad),
        "blocked": ("✗", palette.bad),
    }.get(call.stage, ("!", palette.warning))
    word = (
        "" if call.stage in ("queued", "waiting", "running", "ok") else f"  {OUTCOME_WORDS.get(call.stage, call.stage)}"
    )
    mark = "  " * call.nested + mark
    summary = fit(revealed_start(call.title, width * 2), max(width - 1 - len(mark + word), 4))
    strips = [Strip([Segment(f"{mark} ", style), Segment(summary, palette.muted), Segment(word, style)])]
    if opened and call.diff:
        from wakeline.tui.drawing.diffs import draw_diff

        return strips + [Strip([Segment("  ", PLAIN), *row]) for row in draw_diff(call.diff, width - 2, palette)]
    if opened:
        prose = call.tool in ("", "sub-agent", "delegate", "node")
        source = call.arguments.get({"execute_python": "code", "sub-agent": "task", "node": "task"}.get(call.tool, ""))
        given = source if isinstance(source, str) else call.tool and f"{call.tool} {to_json(call.arguments)}"
        for text, look in ((given, palette.muted), (call.output, PLAIN)):
            strips += lines(text, width, look, "  │ ", words=prose) if text else []
        return strips
    shown = {"running": _LIVE_LINES, "failed": _FAILURE_LINES, "interrupted": _FAILURE_LINES, "blocked": _FAILURE_LINES}
    if call.tool == "ask_user" or (call.stage == "denied" and ":" in call.output):
        shown[call.stage] = _FAILURE_LINES  # the user's own words
    if call.typed:
        shown[call.stage] = _TYPED_LINES
    if call.stage in shown and call.output.strip():
        command = call.tool.startswith("execute_") and call.stage != "blocked"  # which reports failure at its end
        text = call.output.strip("\n")
        rows = lines(text[-4000:] if command else text[:4000], width, palette.muted, "  │ ", words=not command)
        strips += rows[-shown[call.stage] :] if command else rows[: shown[call.stage]]
    return strips
