"""Where the user types."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from textual import events
from textual.message import Message
from textual.widgets import TextArea

from wakeline.core.text import count, for_terminal
from wakeline.host.session.mentions import dropped_files, mention

_MOST_PASTED_LINES = 20
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_PASTE_LABEL = re.compile(r"\[Paste \d+: [\d,]+ \w+\]")
_LAST_LABEL = re.compile(rf"({_PASTE_LABEL.pattern}|\[Image \d+\])\Z")


class Prompt(TextArea):
    @dataclass
    class Submitted(Message):
        text: str
        begun_at: float

    def __init__(self, steer: Callable[[events.Key], bool]) -> None:
        """`steer` may take a key for itself. It is called, not posted to, or the next key could overtake it."""
        super().__init__(
            placeholder="Ask, or describe a task.  / commands  @ files  ! shell", highlight_cursor_line=False
        )
        self.cursor_blink = False  # a blink would wake an idle app twice a second
        self.sent: list[str] = []
        self.begun_at = 0.0  # when the present text was begun, by the monotonic clock
        self.is_answering = False  # a question waits
        self._steer = steer
        self._recalled = 0  # how far back in `sent`
        self._draft = ""
        self._pastes: dict[str, str] = {}

    @property
    def whole_text(self) -> str:
        return _PASTE_LABEL.sub(lambda label: self._pastes.get(label[0], label[0]), self.text)

    @property
    def before_cursor(self) -> str:
        return self.get_text_range((0, 0), self.cursor_location)

    @property
    def is_recalling(self) -> bool:
        return bool(self._recalled) and self.text == self.sent[-self._recalled]

    def replace_history(self, history: list[str]) -> None:
        self.sent, self._recalled = history, 0

    def put(self, text: str) -> None:
        self._note_beginning(time.monotonic())
        self.text = self._held(text, _MOST_PASTED_LINES * 10)
        self.move_cursor(self.document.end)

    def _note_beginning(self, now: float) -> None:
        if self.selected_text == self.text:  # It is empty, or about to be replaced.
            self.begun_at = now

    def add_word(self, word: str) -> None:
        self._note_beginning(time.monotonic())
        self.insert(" " * bool(self.before_cursor[-1:].strip()) + self._held(word) + " ")

    def complete(self, typed: str, whole: str) -> None:
        """Put `whole` in place of `typed`, which ends at the cursor."""
        row, column = self.cursor_location
        self.replace(self._held(whole), (row, column - len(typed)), (row, column), maintain_selection_offset=False)

    def paste(self, text: str) -> None:
        """A dropped file is attached. In answer to a question a path is the answer, unless it is an image's."""
        self._note_beginning(time.monotonic())
        if (
            self.text[:1] not in ("/", "!")
            and not self.before_cursor.endswith(("@", '@"'))
            and (paths := dropped_files(text))
            and (not self.is_answering or all(path.lower().endswith(_IMAGES) for path in paths))
        ):
            self.add_word(" ".join(map(mention, paths)))
            return
        text = self._held(text.replace("\r\n", "\n").replace("\r", "\n"))
        self.replace(text, *self.selection, maintain_selection_offset=False)

    def _held(self, text: str, most_lines: int = _MOST_PASTED_LINES) -> str:
        """Text that is long, or that a terminal would act on, is kept aside and shown as a label."""
        lines = text.count("\n") + (not text.endswith("\n"))
        if lines <= most_lines and len(text) <= most_lines * 100 and for_terminal(text) == text:
            return text
        label = (
            f"[Paste {len(self._pastes) + 1}: {count(lines, 'line') if lines > 1 else count(len(text), 'character')}]"
        )
        self._pastes[label] = text
        return label

    async def _on_key(self, event: events.Key) -> None:
        key = event.key
        self._note_beginning(event.time)
        if self._steer(event):
            pass
        elif key == "enter":
            self.submit()
        elif key == "backspace" and self.selection.is_empty and (label := _LAST_LABEL.search(self.before_cursor[-40:])):
            self.complete(label[0], "")
        elif key in ("shift+enter", "alt+enter", "ctrl+j"):
            self.insert("\n")
        elif key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            self._recall(1)
        elif key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location):
            self._recall(-1)
        else:
            return
        event.stop()
        event.prevent_default()

    async def _on_paste(self, event: events.Paste) -> None:
        self.paste(event.text)
        event.stop()
        event.prevent_default()

    def submit(self) -> None:
        if (text := self.whole_text).strip():
            self.sent = [*(earlier for earlier in self.sent if earlier != text), text]
            self._recalled = 0
            self.post_message(self.Submitted(text, self.begun_at))
            self.clear()

    def _recall(self, step: int) -> None:
        if 0 <= self._recalled + step <= len(self.sent):
            self._draft = self._draft if self._recalled else self.text
            self._recalled += step
            self.put(self.sent[-self._recalled] if self._recalled else self._draft)
