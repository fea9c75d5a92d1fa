"""The files pane: a tree that reads, and watches, only the folders that are open."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING

from rich.segment import Segment
from textual import events
from textual.message import Message
from textual.strip import Strip

from wakeline.core import events as e
from wakeline.core.timeline import trails
from wakeline.core.versions import is_of_a_file
from wakeline.tui.drawing.text import PLAIN, button, explained, fit, spread
from wakeline.tui.input.clipboard import Copy
from wakeline.tui.panes.pane import Pane
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.menus import MenuItem
from wakeline.tui.widgets.row_list import RowList
from wakeline.tui.workers import start_worker

if TYPE_CHECKING:  # The host is imported only after the first frame.
    from wakeline.host.display.files import Entry, Files

_ADDED = "A"
_MODIFIED = "M"
_HOLDS_CHANGES = "•"
_MARK_TIPS = {
    _ADDED: "The agent added this file.",
    _MODIFIED: "The agent modified this file.",
    _HOLDS_CHANGES: "The agent changed a file in this folder.",
}
_WATCH_AGAIN_S = 2


def _changes_files(record: e.Record) -> bool:
    return isinstance(record.event, e.FilesChanged | e.RewindFinished)


def _marks_for(records: list[e.Record]) -> dict[str, str]:
    """Return a mark for each file that the agent has changed, and for the folders that hold them."""
    folders = {}
    files = {}
    for path, trail in trails(records).items():
        if any(map(is_of_a_file, trail)):
            files[path] = _MODIFIED if trail[0].before else _ADDED
            for folder in PurePath(path).parents:
                folders[str(folder)] = _HOLDS_CHANGES
    return folders | files


def _path_to_attach(entry: "Entry") -> str:
    return f"{entry.path}/" if entry.is_folder else entry.path


class FileTree(RowList):
    def __init__(self) -> None:
        super().__init__("No files here.")
        self.entries: list[Entry] = []
        self.opened: set[str] = set()
        self.marks: dict[str, str] = {}

    def draw_row(self, index: int, width: int) -> Strip:
        entry = self.entries[index]
        palette = self.palette
        mark = self.marks.get(entry.path, "")
        if entry.is_folder:
            arrow = "▾ " if entry.path in self.opened else "▸ "
            name_style = palette.accent
            mark_style = palette.warning
        else:
            arrow = "  "
            name_style = mark_style = {_ADDED: palette.good, _MODIFIED: palette.warning}.get(mark, PLAIN)
        lead = "  " * entry.path.count("/") + arrow
        name = fit(entry.name, max(width - len(lead) - 5, 2))
        left = [Segment(lead, palette.muted), Segment(name, name_style)]
        right = [
            explained(mark, mark_style, _MARK_TIPS.get(mark, "")),
            button(
                " @ " if self.is_pointed_at(index) else "   ", palette.accent, "attach", tip="Attach it to your message"
            ),
        ]
        return spread(left, right, width)

    def menu_for(self, index: int) -> list[MenuItem]:
        entry = self.entries[index]
        messages: dict[str, Message] = {}
        if not entry.is_folder:
            messages["Preview"] = FilesPane.Picked(entry.path, attach=False)
        messages["Attach to the message"] = FilesPane.Picked(_path_to_attach(entry), attach=True)
        messages["Copy the path"] = Copy(entry.path)
        if entry.path in self.marks:
            messages["Review the agent's changes"] = Invoked("/diff session")
        return [MenuItem(label, partial(self.post_message, message)) for label, message in messages.items()]

    def show(self, entries: list["Entry"]) -> None:
        """Show other entries. The cursor stays on its entry, if that is still there."""
        if self.count and self.entries[self.cursor] in entries:
            self.cursor = entries.index(self.entries[self.cursor])
        self.entries = entries
        self.set_count(len(entries))

    def move_to_parent(self) -> None:
        parent = str(PurePath(self.entries[self.cursor].path).parent)
        paths = [entry.path for entry in self.entries]
        self.move_to(paths.index(parent) if parent in paths else self.cursor)


class FilesPane(Pane):
    key = "files"

    @dataclass
    class Picked(Message):
        path: str
        attach: bool  # Otherwise the file is to be previewed.

    def __init__(self) -> None:
        self._tree = FileTree()
        super().__init__(self._tree)
        self._files: Files | None = None
        self._in_view = False
        self._change_records: list[e.Record] = []

    def uses_character(self, character: str) -> bool:
        return character == "@"

    def load(self, files: "Files", records: list[e.Record]) -> None:
        self._files = files
        self._tree.opened = set()
        self._change_records = [record for record in records if _changes_files(record)]
        self._update_marks()
        self._restart_watch()

    def add(self, record: e.Record) -> None:
        if _changes_files(record):
            self._change_records.append(record)
            self._update_marks()

    def _update_marks(self) -> None:
        async def update() -> None:
            self._tree.marks = await asyncio.to_thread(_marks_for, list(self._change_records))
            changed = sum(mark != _HOLDS_CHANGES for mark in self._tree.marks.values())
            self.set_remark(f"{changed} changed" if changed else "")
            self._tree.refresh()

        start_worker(self._tree, update(), exclusive_group="marks")

    def set_in_view(self, in_view: bool) -> None:
        if in_view != self._in_view:
            self._in_view = in_view
            self._restart_watch()

    def _restart_watch(self) -> None:
        self.workers.cancel_node(self)
        if self._files and self._in_view:
            start_worker(self, self._watch(self._files))

    async def _watch(self, files: "Files") -> None:
        folders = await self._read(files)
        watchfiles = await asyncio.to_thread(import_module, "watchfiles")
        paths = [files.workspace.root / folder for folder in folders]
        options = {"recursive": False, "watch_filter": None, "debounce": 400, "step": 150}
        with suppress(OSError, RuntimeError):  # A folder has gone, or the system has no watches left.
            changes = watchfiles.awatch(*paths, rust_timeout=500, yield_on_timeout=True, **options)
            caught_up = False  # Something may have changed before the watch began.
            async for changed in changes:
                if changed or not caught_up:
                    caught_up = True
                    if await self._read(files) != folders:
                        self.call_later(self._restart_watch)
                        return
        self.set_timer(_WATCH_AGAIN_S, self._restart_watch)

    async def _read(self, files: "Files") -> list[str]:
        """Fill the tree from the disk, and return the folders whose contents it shows."""
        opened = set(self._tree.opened)

        def walk(folder: str) -> Iterator["Entry"]:
            for entry in files.listing(folder):
                yield entry
                if entry.is_folder and entry.path in opened:
                    yield from walk(entry.path)

        entries = await asyncio.to_thread(lambda: list(walk(".")))
        self._tree.show(entries)
        return [".", *(entry.path for entry in entries if entry.is_folder and entry.path in opened)]

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        entry = self._tree.entries[message.index]
        if message.action == "attach":
            self._attach_entry(entry)
        elif entry.is_folder:
            self._toggle_folder(entry)
        else:
            self.post_message(self.Picked(entry.path, attach=False))

    def _attach_entry(self, entry: "Entry") -> None:
        self.post_message(self.Picked(_path_to_attach(entry), attach=True))

    def _toggle_folder(self, folder: "Entry") -> None:
        self._tree.opened ^= {folder.path}
        self._restart_watch()

    def on_key(self, event: events.Key) -> None:
        tree = self._tree
        if not tree.count:
            return
        entry = tree.entries[tree.cursor]
        toggling_key = "left" if entry.path in tree.opened else "right"
        if event.character == "@":
            self._attach_entry(entry)
        elif entry.is_folder and event.key == toggling_key:
            self._toggle_folder(entry)
        elif event.key == "left":
            tree.move_to_parent()
