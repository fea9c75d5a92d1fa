"""Going back, with a look first at what that does to the files."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, assert_never

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.strip import Strip

from wakeline.core.errors import UsageError
from wakeline.core.file_changes import ConflictChoice
from wakeline.core.text import count
from wakeline.core.timeline import Point
from wakeline.host.handle.rewinds import FileToRestore, RewindPreview
from wakeline.host.screens import LoadSnapshot, PreviewRewind, Redo, RewindScope, RewindTarget, RewindTo
from wakeline.host.session import rewinds
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.file_changes import draw_diffs
from wakeline.tui.drawing.text import BLANK, BOLD, PLAIN, button, draw_text, fit
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.base import Invoked, rows_for_key
from wakeline.tui.widgets.controls import Tabs
from wakeline.tui.widgets.options import Option, Options, index_of_current
from wakeline.tui.widgets.row_list import RowList
from wakeline.tui.widgets.text_view import TextView

_SCOPES: dict[RewindScope, str] = {"both": "Files and conversation", "files": "Files only", "chat": "Conversation only"}
_LABELS: dict[ConflictChoice, str] = {"keep": "k Keep mine", "merge": "m Merge", "restore": "r Restore"}
_CHOICE_KEYS: dict[str, ConflictChoice] = {"k": "keep", "m": "merge", "r": "restore"}
_STEP_MARK = "· "  # A label starts with this if its target is a step within a turn.
_LONGEST_LABEL = 300


class TargetList(Options):
    """Turns, with their steps beneath them."""

    def draw_row(self, index: int, width: int) -> Strip:
        label = self.options[index].label
        style = BOLD if index == self.cursor else PLAIN
        if label.startswith(_STEP_MARK):
            return Strip([Segment("   " + fit(label.removeprefix(_STEP_MARK), width - 4), self.palette.muted + style)])
        return Strip([Segment(fit(label, width - 1), style)])


class PreviewView(TextView, can_focus=False):
    pass


@dataclass(frozen=True, slots=True)
class Proposal:
    """What a screen is opened with."""

    targets: list[RewindTarget]
    options: list[Option]  # There is one for each target. The one that is marked `current` is picked at first.
    scope: RewindScope
    seen: str  # This is the session's position when the screen opened.
    refusal: str = ""  # This says why the confirmation before this one was not carried out.


class _Loaded(NamedTuple):
    """A preview that has come from the host, with the target that it is for."""

    target: RewindTarget
    preview: RewindPreview


class RestoreScreen(Dialog[str]):
    """The preview of a rewind, a redo or a snapshot's loading. It closes with the command that carries that out."""

    BUTTONS: ClassVar[Mapping[str, str]] = {"enter": "Go ahead"}

    def __init__(self, session: LinkedSession, title: str, proposal: Proposal) -> None:
        super().__init__(title, size="full")
        self._session = session
        self._proposal = proposal
        self._tabs = Tabs(list(_SCOPES.values()), _SCOPES[proposal.scope], numbered=True)
        self._list = TargetList(click_chooses=False)
        self._view = PreviewView()
        self._has_list = isinstance(proposal.targets[0], RewindTo)
        self.set_class(not self._has_list, "-single")
        self._loaded: _Loaded | None = None
        self._choices: dict[str, ConflictChoice] = {}
        self._next_conflict = 0  # This is the one that the keys settle.
        self._conflict_rows: list[int] = []
        self._confirmed_early: RewindTarget | None = None  # Enter was pressed for this before its preview had come.

    def body(self) -> ComposeResult:
        yield self._tabs
        yield Container(self._list, self._view, id="split")

    def on_mount(self) -> None:
        self._list.show(self._proposal.options, index_of_current(self._proposal.options))
        self.show_message(self._proposal.refusal, problem=True)

    @property
    def target(self) -> RewindTarget:
        return self._proposal.targets[self._list.cursor]

    @property
    def as_it_is(self) -> PreviewRewind:
        """Return the screen that would open this one again as it is now."""
        return PreviewRewind(self.target, self._scope)

    @property
    def _scope(self) -> RewindScope:
        return next(scope for scope, label in _SCOPES.items() if label == self._tabs.current)

    @property
    def _conflicts(self) -> list[FileToRestore]:
        if not self._loaded or self._scope == "chat":
            return []
        return [file for file in self._loaded.preview.files if file.conflict]

    def on_row_list_moved(self) -> None:
        if self._confirmed_early != self.target:
            self._confirmed_early = None
        if not self._loaded or self._loaded.target != self.target:
            self.attempt(self._load_preview(self.target))

    async def _load_preview(self, target: RewindTarget) -> None:
        self._loaded = None
        self._choices = {}
        self._next_conflict = 0
        self._view.show(lambda width, palette: draw_text("Comparing…", width, palette.muted))
        self._loaded = _Loaded(target, await self._session.ask(lambda handle: handle.rewinds.preview(target)))
        self._view.show(self._paint)
        if self._confirmed_early == target == self.target and not self._conflicts:
            self.press_button("enter")
        self._confirmed_early = None

    def _paint(self, width: int, palette: Palette) -> list[Strip]:
        if not self._loaded:
            return []
        preview = self._loaded.preview
        conflicts = self._conflicts
        if self._scope == "chat":
            summary = "Only the conversation goes back. The files stay as they are."
            return draw_text(f"{self._extent()}{summary}", width, palette.muted)
        summary = f"{count(len(preview.files), 'file')} to restore" if preview.files else "No file needs restoring"
        if conflicts:
            summary += f", {len(conflicts)} with a conflict"
        strips = draw_text(f"{self._extent()}{summary}.", width, palette.muted)
        for remark in preview.remarks:
            if not remark.is_minor:
                strips += draw_text(remark.text, width, palette.warning)
        self._conflict_rows = []
        for index in range(len(conflicts)):
            strips.append(BLANK)
            self._conflict_rows.append(len(strips))
            strips += self._draw_conflict(conflicts, index, width, palette)
        other_files = preview.files[len(conflicts) :]  # Those with a conflict are listed first.
        strips += [BLANK, *draw_diffs([file.restored for file in other_files], width, palette)]
        for remark in preview.remarks:
            if remark.is_minor:
                strips += draw_text(remark.text, width, palette.muted)
        return strips

    def _draw_conflict(self, conflicts: list[FileToRestore], index: int, width: int, palette: Palette) -> list[Strip]:
        file = conflicts[index]
        chosen = self._choices.get(file.path, "keep")
        title = f"{file.restored.name}: {file.conflict}"
        if index == self._next_conflict and len(conflicts) > 1:
            title = f"▸ {title}"
        strips = draw_text(title, width, palette.warning + BOLD)
        strips.append(_draw_buttons(file, index, chosen, palette))
        if chosen == "keep":
            strips += draw_text("It stays as it is. Restoring would do this:", width, palette.muted)
            strips += draw_diffs([file.restored], width, palette)[1:]  # That sentence takes the heading's place.
        elif chosen == "merge" and file.merged:
            strips += draw_diffs([file.merged], width, palette)
        else:
            strips += draw_diffs([file.restored], width, palette)
        return strips

    def _extent(self) -> str:
        """Say how many turns go, if it is several, as the later ones may be out of sight in the list."""
        undone = self._proposal.options[self._list.cursor :]
        turns = sum(not option.label.startswith(_STEP_MARK) for option in undone)
        return f"The last {turns} turns. " if turns > 1 else ""

    def on_invoked(self, message: Invoked) -> None:
        message.stop()
        if message.action in self._tabs.names:
            self._select_scope(message.action)
        else:
            key, index = message.action.split()
            self._resolve(int(index), _CHOICE_KEYS[key])

    def _select_scope(self, label: str) -> None:
        self._tabs.select(label)
        self._view.show(self._paint)

    def _resolve(self, index: int, choice: ConflictChoice, *, scroll_to_next: bool = False) -> None:
        conflicts = self._conflicts
        if index >= len(conflicts):
            return
        file = conflicts[index]
        if choice == "merge" and not file.merged:
            self.show_message(f"{file.restored.name} cannot be merged. Keep it, or restore it.")
            return
        self.show_message("")
        self._choices[file.path] = choice
        self._next_conflict = (index + 1) % len(conflicts)
        if scroll_to_next:
            self._view.show(self._paint, from_top=False, to_row=lambda: self._conflict_rows[self._next_conflict])
        else:
            self._view.show(self._paint, from_top=False)

    def on_key(self, event: events.Key) -> None:
        key = event.key
        is_for_list = self._has_list and key in ("up", "down")
        if not is_for_list and (rows := rows_for_key(key, self._view)):
            self._view.scroll_relative(y=rows, animate=False)
        elif tab := self._tabs.name_for_key(key):
            self._select_scope(tab)
        elif key in _CHOICE_KEYS:
            self._resolve(self._next_conflict, _CHOICE_KEYS[key], scroll_to_next=True)
        elif not self._list.move_by_key(key):
            return
        event.stop()

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        message.stop()  # A second click is too easily made for it to change files.

    def press_button(self, key: str) -> None:
        if not self._loaded or self._loaded.target != self.target:
            if not self._proposal.refusal:  # After a refusal, the fresh preview has to be seen.
                self._confirmed_early = self.target
            return
        options = []
        if self._scope != "both":
            options.append(f"--{self._scope}")
        for path, choice in self._choices.items():
            options += [f"--{choice}", path]
        options += ["--seen", self._proposal.seen, "--preview", self._loaded.preview.key]
        self.close(f"{_command_for(self.target)} --yes {shlex.join(options)}")


class RewindScreen(RestoreScreen):
    BUTTONS: ClassVar[Mapping[str, str]] = {"enter": "Rewind", "ctrl+f": "Fork from here"}

    def press_button(self, key: str) -> None:
        if key == "ctrl+f" and isinstance(self.target, RewindTo):
            self.close(f"/fork --to {self.target.seq} --seen {self._proposal.seen}")
        else:
            super().press_button(key)


def _draw_buttons(file: FileToRestore, index: int, chosen: ConflictChoice, palette: Palette) -> Strip:
    """Draw the buttons of a conflict. Each one's action is its key and the conflict's index."""
    segments = []
    for key, choice in _CHOICE_KEYS.items():
        if choice == "merge" and not file.merged:
            continue
        if choice == chosen:
            label = f" ● {_LABELS[choice]} "
            style = palette.accent + palette.cursor + BOLD
        else:
            label = f" ○ {_LABELS[choice]} "
            style = palette.muted + palette.raised
        segments += [button(label, style, f"{key} {index}"), Segment(" ", PLAIN)]
    return Strip(segments)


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


async def make_restore_screen(session: LinkedSession, wanted: PreviewRewind, *, refusal: str) -> RestoreScreen:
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
    mark = f"{point.turn}. " if point.begins_turn else _STEP_MARK
    return mark + rewinds.describe(point)[:_LONGEST_LABEL]
