"""Each kind of chat item as lines of the screen."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.core.text import count, for_terminal, one_line, to_json
from wakeline.host.chat import OUTCOME_WORDS, Call, Item, Message, Notice, Reply

_LIVE_LINES = 6
_FAILURE_LINES = 8
_MESSAGE_LINES = 40
BLANK = Strip([])


@dataclass(frozen=True, slots=True)
class Palette:
    muted: Style
    accent: Style
    message: Style
    good: Style
    warning: Style
    bad: Style
    dark: bool


def wrap(text: str, width: int, *, words: bool = True) -> Iterator[str]:
    """Cheap enough for thousands of lines. Without `words` it breaks anywhere, as a terminal does."""
    for line in for_terminal(text).expandtabs(4).split("\n"):
        if cell_len(line) <= width:
            yield line
        elif not words:
            yield from chop_cells(line, width)
        else:
            row = ""
            for word in re.findall(r" *[^ ]+", line):
                if row and cell_len(row + word) > width:
                    yield row
                    row, word = "", word.lstrip(" ")
                *full, row = chop_cells(row + word, width)
                yield from full
            yield row


def _lines(text: str, width: int, style: Style, indent: str = "", *, words: bool = True) -> list[Strip]:
    return [Strip([Segment(indent + line, style)]) for line in wrap(text, max(width - len(indent), 2), words=words)]


def draw_diff(diff: str, width: int, palette: Palette, indent: str = "") -> list[Strip]:
    styles = {"+": palette.good, "-": palette.bad, "@": palette.muted}
    lines = diff.split("\n")[2:]  # the summary already names the file
    return [row for line in lines for row in _lines(line, width, styles.get(line[:1], Style()), indent, words=False)]


def draw_item(item: Item, width: int, palette: Palette, *, toggled: bool) -> list[Strip]:
    """`toggled` is whether a click has opened it."""
    match item:
        case Message():
            return _message(item, width, palette, toggled)
        case Reply():
            return _reply(item, width, palette, toggled)
        case Call():
            return _call(item, width, palette, toggled)
        case Notice(text=text, level=level):
            style = {"info": palette.muted, "warning": palette.warning, "error": palette.bad, "output": Style()}[level]
            return _lines(text, width, style)


def _message(message: Message, width: int, palette: Palette, opened: bool) -> list[Strip]:
    text = message.text if opened else "\n".join(message.text[:8000].split("\n")[:_MESSAGE_LINES])
    if len(text) < len(message.text.rstrip()):
        text += f"\n… {count(len(message.text) - len(text), 'more character')}; click to show"
    bar = Segment("▎ ", palette.message + palette.accent)
    rows = wrap(text.strip("\n"), width - 3)
    return [Strip([bar, Segment(row, palette.message)]).extend_cell_length(width, palette.message) for row in rows]


def _reply(reply: Reply, width: int, palette: Palette, opened: bool) -> list[Strip]:
    from wakeline.tui.markdown import draw_markdown  # not before the first frame: it loads a parser and a highlighter

    strips: list[Strip] = []
    if reasoning := reply.reasoning.strip():
        thinking = reply.stage == "streaming" and not reply.text
        label = "Thinking…" if thinking else f"Reasoning ({count(len(reasoning.split()), 'word')})"
        strips += _lines(f"{'▾' if opened else '▸'} {label}", width, palette.muted)
        style = palette.muted + Style(italic=True)
        if opened or thinking:
            strips += (
                _lines(reasoning, width, style, "  ") if opened else _lines(reasoning[-600:], width, style, "  ")[-3:]
            )
    if reply.text.strip():
        strips += [BLANK] * bool(strips) + draw_markdown(
            reply.text, width, palette.accent, palette.muted, dark=palette.dark
        )
    return strips + (_lines("… cut off", width, palette.warning) if reply.stage == "cut" else [])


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
    room = max(width - 2 - len(word), 4)
    summary = for_terminal(one_line(call.summary, 400))
    summary = summary if cell_len(summary) <= room else chop_cells(summary, room - 1)[0] + "…"
    strips = [Strip([Segment(f"{mark} ", style), Segment(summary, palette.muted), Segment(word, style)])]
    if opened and call.diff:
        return strips + draw_diff(call.diff, width, palette, "  ")
    if opened:
        return (
            strips
            + _lines(f"{call.tool} {to_json(call.arguments)}", width, palette.muted, "  │ ", words=False)
            + (_lines(call.output, width, Style(), "  │ ", words=False) if call.output else [])
        )
    shown = {"running": _LIVE_LINES, "failed": _FAILURE_LINES, "interrupted": _FAILURE_LINES, "blocked": _FAILURE_LINES}
    if call.tool == "ask_user" or (call.stage == "denied" and ":" in call.output):
        shown[call.stage] = _FAILURE_LINES  # the user's own words
    if call.stage in shown and call.output.strip():
        command = call.tool == "execute_command" and call.stage != "blocked"  # which reports failure at its end
        text = call.output.strip("\n")
        rows = _lines(text[-4000:] if command else text[:4000], width, palette.muted, "  │ ", words=not command)
        strips += rows[-shown[call.stage] :] if command else rows[: shown[call.stage]]
    return strips
