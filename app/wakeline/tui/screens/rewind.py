"""Going back, with a look first at what that does to the files."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal, assert_never

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.strip import Strip

from wakeline.core.errors import UsageError
from wakeline.core.text import count
from wakeline.core.timeline import Point
from wakeline.host.handle.rewinds import FileToRestore, RewindPreview
from wakeline.host.screens import LoadSnapshot, PreviewRewind, Redo, RewindScope, RewindTarget, RewindTo
from wakeline.host.session import rewinds
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.file_changes import draw_diffs
from wakeline.tui.drawing.text import BLANK, BOLD, PLAIN, button, fit, lines
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.panes.pane_area import NARROW
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.controls import Tabs
from wakeline.tui.widgets.options import Option, Options
from wakeline.tui.widgets.row_list import RowList
from wakeline.tui.widgets.text_view import TextView

Choice = Literal["keep", "merge", "restore"]  # for a file with a conflict

_SCOPES: dict[RewindScope, str] = {"both": "Files and conversation", "files": "Files only", "chat": "Conversation only"}
_LABELS: dict[Choice, str] = {"keep": "k Keep mine", "merge": "m Merge", "restore": "r Restore"}


class Targets(Options):
    """Turns, with their steps beneath them."""

    def draw_row(self, index: int, width: int) -> Strip:
        label = self.options[index].label
        style = BOLD if index == self.cursor else PLAIN
        if label.startswith("· "):
            return Strip([Segment("   " + fit(label[2:], width - 4), self.palette.muted + style)])
        return Strip([Segment(fit(label, width - 1), style)])


class Outcome(TextView, can_focus=False):
    def on_click(self, event: events.Click) -> None:
        if action := event.style.meta.get("do"):
            self.post_message(Invoked(action))


@dataclass(frozen=True, slots=True)
class Proposal:
    """What a screen is opened with."""

    targets: list[RewindTarget]
    options: list[Option]  # There is one for each target. The one that is marked `current` is picked at first.
    scope: RewindScope
    seen: str  # the session's position
    refusal: str = ""  # why the confirmation before this one was not carried out


class RestoreScreen(Dialog[str]):
    """Closes with the command that does it."""

    BUTTONS: ClassVar[Mapping[str, str]] = {"enter": "Go ahead"}

    def __init__(self, session: LinkedSession, title: str, proposal: Proposal) -> None:
        super().__init__(title, size="full")
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (NARROW, "-wide")]
        self._session = session
        self._proposal = proposal
        self._tabs = Tabs(list(_SCOPES.values()), _SCOPES[proposal.scope], numbered=True)
        self._list, self._preview = Targets(click_chooses=False), Outcome()
        self.set_class(not isinstance(proposal.targets[0], RewindTo), "-single")
        self._planned: tuple[RewindTarget, RewindPreview] | None = None  # with its target
        self._choices: dict[str, Choice] = {}
        self._conflict = 0  # the one that the keys settle
        self._conflict_rows: list[int] = []
        self._confirmed: RewindTarget | None = None  # the target for which Enter was pressed before its plan had come

    def body(self) -> ComposeResult:
        yield self._tabs
        yield Container(self._list, self._preview, id="split")

    def on_mount(self) -> None:
        first = next((at for at, each in enumerate(self._proposal.options) if each.current), 0)
        self._list.show(self._proposal.options, first)
        self.say(self._proposal.refusal, problem=True)

    @property
    def target(self) -> RewindTarget:
        return self._proposal.targets[self._list.cursor]

    @property
    def as_it_is(self) -> PreviewRewind:
        """The screen that would open this one again as it is now."""
        return PreviewRewind(self.target, self._scope)

    @property
    def _scope(self) -> RewindScope:
        return next(name for name, label in _SCOPES.items() if label == self._tabs.current)

    @property
    def _conflicts(self) -> list[FileToRestore]:
        shown = self._planned[1].files if self._planned and self._scope != "chat" else ()
        return [each for each in shown if each.conflict]

    def on_row_list_moved(self) -> None:
        if self._confirmed != self.target:
            self._confirmed = None
        if not self._planned or self._planned[0] != self.target:
            self.attempt(self._look(self.target))

    async def _look(self, target: RewindTarget) -> None:
        self._planned, self._choices, self._conflict = None, {}, 0
        self._preview.show(lambda width, palette: lines("Comparing…", width, palette.muted))
        self._planned = target, await self._session.ask(lambda handle: handle.rewinds.preview(target))
        self._preview.show(self._paint)
        if self._confirmed == target == self.target and not self._conflicts:
            self.pressed("enter")
        self._confirmed = None

    def _paint(self, width: int, palette: Palette) -> list[Strip]:
        if not self._planned:
            return []
        _, preview = self._planned
        shown = preview.files
        conflicts = self._conflicts
        if self._scope == "chat":
            said = f"{self._extent()}Only the conversation goes back. The files stay as they are."
            return lines(said, width, palette.muted)
        head = f"{count(len(shown), 'file')} to restore" if shown else "No file needs restoring"
        if conflicts:
            head += f", {len(conflicts)} with a conflict"
        strips = lines(f"{self._extent()}{head}.", width, palette.muted)
        minor = [remark.text for remark in preview.remarks if remark.is_minor]
        for remark in preview.remarks:
            if not remark.is_minor:
                strips += lines(remark.text, width, palette.warning)
        self._conflict_rows = []
        for at, each in enumerate(conflicts):
            choice = self._choices.get(each.path, "keep")
            mark = "▸ " * (at == self._conflict and len(conflicts) > 1)
            title = f"{mark}{each.restored.name}: {each.conflict}"
            self._conflict_rows.append(len(strips) + 1)
            strips += [BLANK, *lines(title, width, palette.warning + BOLD), self._buttons(at, each, choice, palette)]
            diff = each.merged if choice == "merge" and each.merged else each.restored
            strips += lines("It stays as it is. Restoring would do this:", width, palette.muted) * (choice == "keep")
            strips += draw_diffs([diff], width, palette)[choice == "keep" :]
        strips += [BLANK, *draw_diffs([each.restored for each in shown[len(conflicts) :]], width, palette)]
        return strips + [row for remark in minor for row in lines(remark, width, palette.muted)]

    def _extent(self) -> str:
        """Say how many turns go, if it is several, as the later ones may be out of sight in the list."""
        turns = sum(not each.label.startswith("· ") for each in self._proposal.options[self._list.cursor :])
        return f"The last {turns} turns. " if turns > 1 else ""

    def _buttons(self, at: int, shown: FileToRestore, chosen: Choice, palette: Palette) -> Strip:
        segments = []
        for choice, label in _LABELS.items():
            style = palette.accent + palette.cursor + BOLD if choice == chosen else palette.muted + palette.raised
            if choice != "merge" or shown.merged:
                segments += [
                    button(f" {'●' if choice == chosen else '○'} {label} ", style, f"{choice} {at}"),
                    Segment(" ", PLAIN),
                ]
        return Strip(segments)

    def on_invoked(self, message: Invoked) -> None:
        message.stop()
        word, _, at = message.action.partition(" ")
        if choice := next((each for each in _LABELS if each == word), None):
            self._choose(int(at), choice)
        else:
            self._tabs.select(message.action)
            self._preview.show(self._paint)

    def _choose(self, at: int, choice: Choice, *, go_on: bool = False) -> None:
        if at >= len(conflicts := self._conflicts):
            return
        if choice == "merge" and not conflicts[at].merged:
            self.say(f"{conflicts[at].restored.name} cannot be merged. Keep it, or restore it.")
            return
        self.say("")
        self._choices[conflicts[at].path] = choice
        self._conflict = (at + 1) % len(conflicts)
        self._preview.show(
            self._paint, from_top=False, to_row=lambda: self._conflict_rows[self._conflict] if go_on else None
        )

    def on_key(self, event: events.Key) -> None:
        key, page = event.key, max(self._preview.size.height - 1, 1)
        steps = {"pageup": -page, "pagedown": page} | ({"up": -1, "down": 1} if self.has_class("-single") else {})
        if key in steps:
            self._preview.scroll_relative(y=steps[key], animate=False)
        elif key in ("1", "2", "3", "tab"):
            self.on_invoked(Invoked(self._tabs.beside(1) if key == "tab" else self._tabs.names[int(key) - 1]))
        elif choice := next((each for each in _LABELS if each[0] == key), None):
            self._choose(self._conflict, choice, go_on=True)
        elif not self._list.steer(key):
            return
        event.stop()

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        message.stop()  # A second click is too easily made for it to change files.

    def pressed(self, key: str) -> None:
        if not self._planned or self._planned[0] != self.target:
            if not self._proposal.refusal:  # After one, the fresh preview has to be seen.
                self._confirmed = self.target
            return
        options = [f"--{self._scope}"] * (self._scope != "both")
        options += (word for path, choice in self._choices.items() for word in (f"--{choice}", path))
        options += ["--seen", self._proposal.seen, "--preview", self._planned[1].key]
        self.close(f"{_command_for(self.target)} --yes {shlex.join(options)}")


class RewindScreen(RestoreScreen):
    BUTTONS: ClassVar[Mapping[str, str]] = {"enter": "Rewind", "ctrl+f": "Fork from here"}

    def pressed(self, key: str) -> None:
        if key == "ctrl+f" and isinstance(self.target, RewindTo):
            self.close(f"/fork --to {self.target.seq} --seen {self._proposal.seen}")
        else:
            super().pressed(key)


def _command_for(target: RewindTarget) -> str:
    match target:
        case RewindTo(seq):
            return f"/rewind --to {seq}"
        case Redo(seq):
            return f"/redo --to {seq}"
        case LoadSnapshot(name):
            return f"/snapshot load {name}"
        case _:
            assert_never(target)


async def screen_for(session: LinkedSession, wanted: PreviewRewind, *, refusal: str) -> RestoreScreen:
    target = wanted.target
    seen = await session.ask(lambda handle: handle.rewinds.position())
    if not isinstance(target, RewindTo):
        title = f"Load the snapshot “{target.name}”?" if isinstance(target, LoadSnapshot) else "Reverse the rewind?"
        only = Proposal(targets=[target], options=[Option("", "")], scope=wanted.scope, seen=seen, refusal=refusal)
        return RestoreScreen(session, title, only)
    points = await session.ask(lambda handle: handle.rewinds.points())
    if not points:
        raise UsageError("This conversation has no turn to rewind any more.")
    # If the target has been rewound meanwhile, the last point is picked in its place.
    picked = next((point for point in points if point.record.seq == target.seq), points[-1])
    proposal = Proposal(
        targets=[RewindTo(point.record.seq) for point in points],
        options=[Option(str(point.record.seq), _label_of(point), current=point is picked) for point in points],
        scope=wanted.scope,
        seen=seen,
        refusal=refusal,
    )
    return RewindScreen(session, "Rewind to before…", proposal)


def _label_of(point: Point) -> str:
    mark = f"{point.turn}." if point.begins_turn else "·"
    return f"{mark} {rewinds.describe(point)[:300]}"
