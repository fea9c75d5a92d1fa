"""The files pane: a tree that reads, and watches, only the folders that are open."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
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
from wakeline.tui.drawing.text import PLAIN, button, fit, spread
from wakeline.tui.panes.pane import Pane
from wakeline.tui.widgets.row_list import RowList
from wakeline.tui.workers import start

if TYPE_CHECKING:
    from wakeline.host.display.files import Entry, Files


class FileTree(RowList):
    def __init__(self) -> None:
        super().__init__("No files here.")
        self.entries: list[Entry] = []
        self.opened: set[str] = set()
        self.marks: dict[str, str] = {}  # for the agent's changes, and the folders that hold them

    def draw_row(self, index: int, width: int) -> Strip:
        entry, palette = self.entries[index], self.palette
        mark = self.marks.get(entry.path, "")
        colour = {"A": palette.good, "M": palette.warning}.get(mark, PLAIN)
        lead = "  " * entry.path.count("/") + (
            "  " if not entry.is_folder else "▾ " if entry.path in self.opened else "▸ "
        )
        name = fit(entry.name, max(width - len(lead) - 5, 2))
        left = [Segment(lead, palette.muted), Segment(name, palette.accent if entry.is_folder else colour)]
        attach = button(" @ ", palette.muted, "attach")
        return spread(left, [Segment(mark, palette.warning if entry.is_folder else colour), attach], width)


class FilesPane(Pane):
    key = "files"
    letters = "@"

    @dataclass
    class Picked(Message):
        path: str
        attach: bool  # or else preview

    def __init__(self) -> None:
        self._tree = FileTree()
        super().__init__(self._tree)
        self._files: Files | None = None
        self._in_view = False
        self._changing: list[e.Record] = []

    def load(self, files: "Files", records: list[e.Record]) -> None:
        self._files, self._tree.opened = files, set()
        self._changing = [each for each in records if isinstance(each.event, e.FilesChanged | e.RewindFinished)]
        self._mark()
        self._keep_current()

    def add(self, record: e.Record) -> None:
        if isinstance(record.event, e.FilesChanged | e.RewindFinished):
            self._changing.append(record)
            self._mark()

    def _mark(self) -> None:
        def marks_of(records: list[e.Record]) -> dict[str, str]:
            made = {path: trail for path, trail in trails(records).items() if any(map(is_of_a_file, trail))}
            folders = {str(folder): "•" for path in made for folder in PurePath(path).parents}
            return folders | {path: "M" if trail[0].before else "A" for path, trail in made.items()}

        async def mark() -> None:
            self._tree.marks = await asyncio.to_thread(marks_of, list(self._changing))
            changed = sum(mark != "•" for mark in self._tree.marks.values())
            self.set_remark(f"{changed} changed" * bool(changed))
            self._tree.refresh()

        start(self._tree, mark(), instead_of="marks")

    def set_in_view(self, in_view: bool) -> None:
        if in_view != self._in_view:
            self._in_view = in_view
            self._keep_current()

    def _keep_current(self) -> None:
        self.workers.cancel_node(self)
        if self._files and self._in_view:
            start(self, self._watch(self._files))

    async def _watch(self, files: "Files") -> None:
        folders = await self._read(files)
        watchfiles = await asyncio.to_thread(import_module, "watchfiles")
        paths = [files.workspace.root / folder for folder in folders]
        options = {"recursive": False, "watch_filter": None, "debounce": 400, "step": 150}
        with suppress(OSError, RuntimeError):  # a folder has gone, or the system has no watches left
            changes = watchfiles.awatch(*paths, rust_timeout=500, yield_on_timeout=True, **options)
            caught_up = False  # with what changed before the watch began
            async for changed in changes:
                if changed or not caught_up:
                    caught_up = True
                    if await self._read(files) != folders:
                        self.call_later(self._keep_current)
                        return
        self.set_timer(2, self._keep_current)

    async def _read(self, files: "Files") -> list[str]:
        """Gives the folders that show their contents."""
        tree, opened = self._tree, set(self._tree.opened)

        def below(folder: str) -> Iterator["Entry"]:
            for entry in files.listing(folder):
                yield entry
                if entry.is_folder and entry.path in opened:
                    yield from below(entry.path)

        entries = await asyncio.to_thread(lambda: list(below(".")))
        at = tree.entries[tree.cursor] if tree.count else None
        tree.entries = entries
        tree.cursor = entries.index(at) if at and at in entries else tree.cursor
        tree.set_count(len(entries))
        return [".", *(entry.path for entry in entries if entry.is_folder and entry.path in opened)]

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        entry = self._tree.entries[message.index]
        if message.action == "attach" or not entry.is_folder:
            self.post_message(self.Picked(entry.path + "/" * entry.is_folder, message.action == "attach"))
        else:
            self._tree.opened ^= {entry.path}
            self._keep_current()

    def on_key(self, event: events.Key) -> None:
        tree = self._tree
        if not tree.count:
            return
        entry = tree.entries[tree.cursor]
        is_open = entry.path in tree.opened
        if event.character == "@":
            self.on_row_list_chosen(RowList.Chosen(tree.cursor, "attach"))
        elif entry.is_folder and event.key == ("left" if is_open else "right"):
            self.on_row_list_chosen(RowList.Chosen(tree.cursor))
        elif event.key == "left":
            parent = str(PurePath(entry.path).parent)
            tree.move_to(next((at for at, each in enumerate(tree.entries) if each.path == parent), tree.cursor))
