"""The prompt, with its completions and the messages that wait in the queue."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message
from textual.strip import Strip

from wakeline.core.commands import TakeBack
from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.fuzzy import best_matches
from wakeline.core.state import State
from wakeline.host.session.mentions import mention
from wakeline.tui.composer.activity import Activity
from wakeline.tui.composer.prompt import Prompt
from wakeline.tui.drawing.text import PLAIN, button, fit, spread
from wakeline.tui.input import clipboard
from wakeline.tui.input.key_order import KeyOrder
from wakeline.tui.link.host_link import HostLink
from wakeline.tui.widgets.base import Bar, Invoked
from wakeline.tui.widgets.options import Option, Options
from wakeline.tui.widgets.row_list import RowList
from wakeline.tui.workers import start

_COMMAND = re.compile(r"/([\w?-]*)(?: +(.*))?")
_MENTION = re.compile(r"(?:^|\s)(@[^\s\"]*)$")
_MOST_OFFERED = 200
_NOTE_S = 8
_MENU_ROWS = 7
_MENU_KEYS = ("tab", "escape", "up", "down")  # What they do depends on whether there are completions.


class Queue(Bar):
    def __init__(self) -> None:
        super().__init__()
        self.texts: dict[int, str] = {}

    def draw(self, width: int) -> list[Strip]:
        palette = self.palette
        return [
            spread(
                [Segment("Queued  ", palette.muted), Segment(fit(text, max(width - 22, 4)), PLAIN)],
                [button("↑ take back", palette.accent, str(seq))],
                width,
            )
            for seq, text in list(self.texts.items())[-4:]
        ]


class Composer(Vertical):
    @dataclass
    class Scrolled(Message):
        to_end: bool

    def __init__(self, link: HostLink, keys: KeyOrder) -> None:
        super().__init__()
        self.prompt, self.activity = Prompt(self._steer), Activity()
        self._link, self._keys = link, keys
        self._queue, self._menu = Queue(), Options()
        self._menu.display = False
        self._typed = self._offered_for = self._put_back = ""
        self._steered = False
        self._offered_at = 0.0
        self._fetched: dict[str, asyncio.Future[list[Option]]] = {}  # for this draft

    def compose(self) -> ComposeResult:
        yield from (self._queue, self.activity, self._menu, self.prompt)

    def show(self, state: State) -> None:
        self._queue.texts = {seq: message.text for seq, message in state.queued}
        self._queue.redraw()

    def put_back(self, text: str) -> None:
        """A message that a rewind took back, ahead of any draft."""
        self.withdraw()
        self.prompt.put("\n\n".join(filter(None, (text, self.prompt.whole_text))))
        self._put_back = text

    def restore(self, text: str) -> None:
        """Bring back a draft from an earlier run, but never into the middle of a new one."""
        if self.prompt.text:
            self.prompt.sent.append(text)
            self._link.remember(text)
            self.activity.flash("Up brings back the draft that you left here last time.", _NOTE_S)
        else:
            self.prompt.put(text)
            self.activity.flash("You left this draft here last time. Ctrl+C clears it.", _NOTE_S)

    def withdraw(self) -> None:
        """What `put_back` left, if the user has not touched it."""
        if self._put_back and self.prompt.whole_text == self._put_back:
            self.prompt.clear()
        self._put_back = ""

    def take_back(self, seq: int | None = None) -> None:
        async def take() -> None:
            session = await self._link.current_session()
            if text := (await session.send(TakeBack(seq))).draft:
                self.prompt.put("\n\n".join(filter(None, (text, self.prompt.whole_text))))

        self._link.attempt(self, self._keys.ahead_of_keys(take()) if self._queue.texts else take())

    async def paste(self) -> None:
        self.prompt.focus()
        if image := await asyncio.to_thread(clipboard.pasted_png):
            session = await self._link.current_session()
            self.prompt.add_word(await session.ask(lambda handle: handle.files.paste_image(image, "image/png")))
        elif text := await asyncio.to_thread(clipboard.pasted_text) or self.app.clipboard:
            self.prompt.paste(text)
        else:
            self.activity.flash("Nothing to paste. On Linux this needs wl-clipboard or xclip.")

    async def edit_draft(self) -> None:
        from wakeline.tui.composer.external_editor import edit

        self.prompt.focus()
        with self.app.suspend():  # which would not take the terminal back after an exception
            text, problem = edit(self.prompt.whole_text)
        if problem:
            raise UsageError(problem)
        self.prompt.put(text)

    def on_invoked(self, message: Invoked) -> None:
        message.stop()
        self.take_back(int(message.action))

    @property
    def completing(self) -> bool:
        return self._menu.display

    def _steer(self, event: events.Key) -> bool:
        """Takes the keys of the completions while they show, and those of the queue and the chat with no draft."""
        key = event.key
        if key == "tab" and not self.completing:
            return True
        if option := self._menu.highlighted:
            # Enter never runs a guess: only a command that was typed out, or picked with the arrows.
            # It takes a path only if that was on offer by the time it was pressed.
            saw_path = self._typed[:1] == "@" and self._offered_at <= event.time
            picks = self._offered_for == self.prompt.before_cursor and (self._steered or saw_path)
            if key == "tab" or (key == "enter" and picks):
                self._accept(option)
                return key == "tab" or self._typed[:1] == "@"
            if key == "escape":
                self._offer([])
            elif key in ("up", "down"):
                self._steered = self._menu.steer(key)
            return key in ("escape", "up", "down")
        if self.prompt.text or key not in ("home", "end", "up"):
            return False
        if key != "up":
            self.post_message(self.Scrolled(key == "end"))
        elif self._queue.texts:
            self.take_back()
        return key != "up" or bool(self._queue.texts)

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        self._accept(self._menu.options[message.index])

    def _accept(self, option: Option) -> None:
        if self._offered_for == self.prompt.before_cursor:
            self.prompt.complete(self._typed, option.value + " " * (not option.value.endswith("/")))
            self._offer([])

    def on_text_area_changed(self) -> None:
        before = self.prompt.before_cursor
        if not self.prompt.is_recalling:
            self._link.drafts.keep(self.prompt.whole_text)
        if not self.prompt.text:
            self._fetched = {}
        if not self.prompt.is_recalling and (_COMMAND.fullmatch(before) or _MENTION.search(before[-500:])):
            start(self, self._keys.ahead_of_keys(self._complete(before), only=_MENU_KEYS), instead_of="completion")
        else:
            self.workers.cancel_group(self, "completion")
            self._offer([])

    async def _complete(self, before: str) -> None:
        if at := _MENTION.search(before[-500:]):
            typed, options = at[1], await self._fetch("@", self._paths)
        elif (command := _COMMAND.fullmatch(before)) and command[2] is not None:
            typed, options = command[2], await self._fetch(command[1], lambda: self._arguments(command[1]))
        else:
            typed, options = before, await self._fetch("/", self._commands)
        query = typed[1:] if at else typed
        matches = await asyncio.to_thread(best_matches, query, options, lambda option: option.label)
        self._typed, self._offered_for, self._steered = typed, before, False
        self._offered_at = time.monotonic()
        self._offer([] if any(each.value == typed for each in matches[:1]) and at else matches[:_MOST_OFFERED])

    async def _fetch(self, name: str, load: Callable[[], Awaitable[list[Option]]]) -> list[Option]:
        if name not in self._fetched:
            self._fetched[name] = asyncio.ensure_future(load())
        try:
            return await asyncio.shield(self._fetched[name])
        except WakelineError:  # the command itself says so, if it is sent
            return []

    async def _commands(self) -> list[Option]:
        session = await self._link.current_session()
        commands = await session.ask(lambda handle: handle.lookups.commands())
        return [Option(f"/{command.name}", f"/{command.name}", command.help) for command in commands]

    async def _arguments(self, word: str) -> list[Option]:
        session = await self._link.current_session()
        arguments = await session.ask(lambda handle: handle.lookups.arguments(word))
        return [Option(name, name, detail) for name, detail in arguments.items()]

    async def _paths(self) -> list[Option]:
        session = await self._link.current_session()
        files = await session.files()
        return await asyncio.to_thread(lambda: [Option(mention(path), path) for path in files.paths()])

    def _offer(self, options: list[Option]) -> None:
        if options or self._menu.display:
            self._menu.display = bool(options)
            self._menu.styles.height = min(len(options), _MENU_ROWS)
            self._menu.show(options)
