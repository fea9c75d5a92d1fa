"""The prompt, with its completions and the messages that wait in the queue."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.geometry import Offset
from textual.message import Message
from textual.strip import Strip

from wakeline.core.state import State
from wakeline.tui.composer.activity import Activity
from wakeline.tui.composer.buttons import PromptButtons
from wakeline.tui.composer.completions import Completer, Completions, can_complete
from wakeline.tui.composer.prompt import Prompt
from wakeline.tui.drawing.text import PLAIN, button, fit, spread
from wakeline.tui.input import clipboard
from wakeline.tui.input.key_order import KeyOrder
from wakeline.tui.link.host_link import HostLink
from wakeline.tui.widgets.base import Bar, Invoked
from wakeline.tui.widgets.menus import MenuItem
from wakeline.tui.widgets.options import Option, Options
from wakeline.tui.widgets.row_list import RowList
from wakeline.tui.workers import Work, start_worker

_QUEUE_ROWS = 4
_NOTE_S = 8
_MENU_ROWS = 7
_MENU_KEYS = ("tab", "escape", "up", "down")  # What they do depends on whether there are completions.


class Queue(Bar):
    def __init__(self) -> None:
        super().__init__()
        self.texts: dict[int, str] = {}  # Each queued message is under the seq of its event.

    def draw(self, width: int) -> list[Strip]:
        palette = self.palette
        rows = []
        for seq, text in list(self.texts.items())[-_QUEUE_ROWS:]:
            message = [Segment("Queued  ", palette.muted), Segment(fit(text, max(width - 22, 4)), PLAIN)]
            rows.append(spread(message, [button("↑ take back", palette.accent, str(seq))], width))
        return rows


class Composer(Vertical):
    @dataclass
    class Scrolled(Message):
        to_end: bool

    def __init__(self, link: HostLink, keys: KeyOrder) -> None:
        super().__init__()
        self.prompt = Prompt(self._intercept_key)
        self.activity = Activity()
        self._link = link
        self._keys = keys
        self._queue = Queue()
        self._buttons = PromptButtons()
        self._put_back = ""
        self._completer = Completer(link)
        self._menu = Options()
        self._menu.display = False
        self._typed = ""  # This is the part of the draft that a completion would replace.
        self._offered_for = ""  # This is all that stood before the cursor when the menu was filled.
        self._offered_at = 0.0
        self._picked_with_arrows = False

    def compose(self) -> ComposeResult:
        yield from (self._queue, Horizontal(self.activity, self._buttons, id="activity-row"), self._menu, self.prompt)

    def show_buttons(self) -> None:
        self._buttons.show(can_stop=self.activity.can_be_stopped, has_draft=bool(self.prompt.text))

    def menu_at(self, place: Offset) -> list[MenuItem]:
        if not self.prompt.region.contains_point(place):
            return []
        menu = [
            MenuItem("Paste", partial(self.app.post_message, Invoked("paste")), "^v"),
            MenuItem("Write it in your editor", partial(self.app.post_message, Invoked("edit_draft")), "^g"),
        ]
        if self.prompt.text:
            menu.append(MenuItem("Copy the draft", partial(self.post_message, clipboard.Copy(self.prompt.whole_text))))
            menu.append(MenuItem("Clear the draft", self.prompt.clear, "^c"))
        return menu

    def show(self, state: State) -> None:
        self._queue.texts = {seq: message.text for seq, message in state.queued}
        self._queue.redraw()
        self.activity.set_side_command(is_running=bool(state.side_calls))
        self.show_buttons()

    def put_back(self, text: str) -> None:
        """Put a message that a rewind took back into the prompt, ahead of any draft."""
        self.clear_put_back()
        self.put_before_draft(text)
        self._put_back = text

    def put_before_draft(self, text: str) -> None:
        self.prompt.put("\n\n".join(part for part in (text, self.prompt.whole_text) if part))

    def restore(self, text: str) -> None:
        """Bring back a draft from an earlier run, but never into the middle of a new one."""
        if self.prompt.text:
            self.prompt.sent.append(text)
            self._link.remember(text)
            self.activity.flash("Up brings back the draft that you left here last time.", _NOTE_S)
        else:
            self.prompt.put(text)
            self.activity.flash("You left this draft here last time. Ctrl+C clears it.", _NOTE_S)

    def clear_put_back(self) -> None:
        """Remove what `put_back` left, if the user has not touched it."""
        if self._put_back and self.prompt.whole_text == self._put_back:
            self.prompt.clear()
        self._put_back = ""

    def take_back(self, seq: int | None = None) -> None:
        """Move a queued message, or all of them, back into the prompt."""

        async def take() -> None:
            session = await self._link.current_session()
            if text := await session.take_back(seq):
                self.put_before_draft(text)

        if self._queue.texts:  # The next keys are meant for the text that comes back.
            self._link.attempt(self, self._keys.ahead_of_keys(take()))
        else:
            self._link.attempt(self, take())

    async def paste(self) -> None:
        self.prompt.focus()
        if image := await asyncio.to_thread(clipboard.pasted_png):
            session = await self._link.current_session()
            self.prompt.add_word(await session.ask(lambda handle: handle.files.paste_image(image)))
        elif text := await asyncio.to_thread(clipboard.pasted_text) or self.app.clipboard:
            self.prompt.paste(text)
        else:
            self.activity.flash("Nothing to paste. On Linux this needs wl-clipboard or xclip.")

    async def edit_draft(self) -> None:
        from wakeline.tui.composer.external_editor import edit

        self.prompt.focus()
        self.prompt.put(edit(self.app, self.prompt.whole_text))

    def on_invoked(self, message: Invoked) -> None:
        if message.action.isdigit():  # It is a queued message's seq. The other buttons are for the app.
            message.stop()
            self.take_back(int(message.action))

    @property
    def completing(self) -> bool:
        return self._menu.display

    def _intercept_key(self, event: events.Key) -> bool:
        """Act on a key that is for the completions, the queue or the chat, and tell whether it is used up."""
        if event.key == "tab" and not self.completing:
            return True
        if option := self._menu.highlighted:
            return self._take_menu_key(event, option)
        if self.prompt.text:
            return False
        if event.key in ("home", "end"):
            self.post_message(self.Scrolled(to_end=event.key == "end"))
            return True
        if event.key == "up" and self._queue.texts:
            self.take_back()
            return True
        return False

    def _take_menu_key(self, event: events.Key, highlighted: Option) -> bool:
        if event.key == "tab":
            self._accept(highlighted)
        elif event.key == "enter" and self._does_enter_accept(event):
            self._accept(highlighted)
            return self._typed.startswith("@")  # After a command is completed, Enter goes on to send it.
        elif event.key == "escape":
            self.workers.cancel_group(self, "symbols")
            self._offer([])
        elif event.key in ("up", "down"):
            self._menu.move_by_key(event.key)
            self._picked_with_arrows = True
        else:
            return False
        return True

    def _does_enter_accept(self, enter: events.Key) -> bool:
        # Enter never runs a guess: only a command that was typed out, or picked with the arrows.
        # It takes a path only if that was on offer by the time it was pressed.
        saw_path = self._typed.startswith("@") and self._offered_at <= enter.time
        return self._offered_for == self.prompt.before_cursor and (self._picked_with_arrows or saw_path)

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        self._accept(self._menu.options[message.index])

    def _accept(self, option: Option) -> None:
        if self._offered_for == self.prompt.before_cursor:
            is_folder = option.value.endswith("/")
            self.prompt.complete(self._typed, option.value if is_folder else f"{option.value} ")
            self._offer([])

    def on_text_area_changed(self) -> None:
        self.show_buttons()
        before_cursor = self.prompt.before_cursor
        if not self.prompt.is_recalling:
            self._link.drafts.keep(self.prompt.whole_text)
        if not self.prompt.text:
            self._completer.forget()
        self.workers.cancel_group(self, "symbols")
        if not self.prompt.is_recalling and can_complete(before_cursor):
            work = self._keys.ahead_of_keys(self._complete(before_cursor), only=_MENU_KEYS)
            start_worker(self, work, exclusive_group="completion")
        else:
            self.workers.cancel_group(self, "completion")
            self._offer([])

    async def _complete(self, before_cursor: str) -> None:
        completions = await self._completer.complete(before_cursor)
        self._typed = completions.typed
        self._offered_for = before_cursor
        self._offered_at = time.monotonic()
        self._picked_with_arrows = False
        self._offer(completions.options)
        if completions.may_add_symbols:
            work: Work = self._add_symbols(completions)
            if not completions.options:  # Otherwise Tab takes at once what is on offer.
                work = self._keys.ahead_of_keys(work, only=("tab",))
            start_worker(self, work, exclusive_group="symbols")

    async def _add_symbols(self, paths: Completions) -> None:
        options = await self._completer.with_symbols(paths)
        is_untouched = self._offered_for == self.prompt.before_cursor and not self._picked_with_arrows
        if is_untouched and options != paths.options:
            if options[:1] != paths.options[:1]:  # Enter takes only what the user has had time to see.
                self._offered_at = time.monotonic()
            self._offer(options)

    def _offer(self, options: list[Option]) -> None:
        if options or self._menu.display:
            self._menu.display = bool(options)
            self._menu.styles.height = min(len(options), _MENU_ROWS)
            self._menu.show(options)
