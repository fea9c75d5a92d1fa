"""The first thing in a new session's chat: where it works, with what, and what to try."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from rich.segment import Segment
from textual.strip import Strip

from wakeline.core.text import count
from wakeline.host.display.items import Notice
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import BLANK, BOLD, PLAIN, button, clickable, draw_text, fit

if TYPE_CHECKING:  # The first frame does not need the host.
    from wakeline.host.session.introduction import Loaded

_LABEL_COLUMNS = 8
_NAME = "wakeline"
_KEYS = "Esc stops · Esc Esc rewinds · ^o inspects · ^p lists the rest"


class RecentSession(NamedTuple):
    id: str
    title: str
    when: str


@dataclass(eq=False, slots=True)
class Welcome(Notice):
    """Once the user has sent a message, only its `text` is shown."""

    model: str = ""
    loaded: "Loaded | None" = None
    recent: list[RecentSession] = field(default_factory=list)
    is_over: bool = False

    @classmethod
    def to(cls, folder: str) -> "Welcome":
        return cls(f"{_NAME}, working in {folder}")


def draw_welcome(welcome: Welcome, width: int, palette: Palette) -> list[Strip]:
    room = max(width - _LABEL_COLUMNS, 8)
    first, *rest = draw_text(welcome.text, width)
    name = Strip([Segment(_NAME, palette.accent + BOLD)])
    model = button(fit(welcome.model or "Choose one", room), PLAIN, "/model", tip="Click to switch the model")
    rows = [Strip.join([name, first.crop(len(_NAME))]), *rest, BLANK, *_labelled("Model", [Strip([model])], palette)]
    if not welcome.loaded:
        return rows
    rows += _labelled("Loaded", draw_text(_describe(welcome.loaded), room), palette)
    rows += [BLANK, *_labelled("Try", _draw_suggestions(welcome.loaded, room, palette), palette)]
    rows += [BLANK, *_labelled("Keys", draw_text(_KEYS, room, palette.muted), palette)]
    if welcome.recent:
        rows += [
            BLANK,
            *_labelled("Recent", [_draw_recent(session, room, palette) for session in welcome.recent], palette),
        ]
    return rows


def _labelled(label: str, rows: list[Strip], palette: Palette) -> list[Strip]:
    labels = [label, *[""] * (len(rows) - 1)]
    return [
        Strip([Segment(text.ljust(_LABEL_COLUMNS), palette.muted), *row])
        for text, row in zip(labels, rows, strict=True)
    ]


def _describe(loaded: "Loaded") -> str:
    amounts = ((loaded.skills, "skill"), (loaded.own_rules, "rule"), (loaded.servers, "MCP server"))
    counted = [count(amount, noun) for amount, noun in amounts if amount]
    return ", ".join([*(loaded.instructions or ["no AGENTS.md"]), *counted])


def _draw_suggestions(loaded: "Loaded", width: int, palette: Palette) -> list[Strip]:
    command = (
        ("/review now", "what you have not committed") if loaded.instructions else ("/init", "writes an AGENTS.md")
    )
    suggestions = [("Explain how this project is put together", ""), ("Run the tests, and fix what fails", ""), command]
    rows = []
    for text, remark in suggestions:
        draft = button(fit(text, width), palette.accent, f"suggest({text!r})", tip="Click to put it in the prompt")
        rows.append(Strip([draft, Segment(f"  {remark}", palette.muted)]).crop(0, width))
    return rows


def _draw_recent(session: RecentSession, width: int, palette: Palette) -> Strip:
    when = Segment(f"{session.when}  ", palette.muted)
    title = Segment(fit(session.title, max(width - when.cell_length, 4)), palette.accent)
    return Strip([when, title]).apply_style(clickable(f"/sessions {session.id}"))
