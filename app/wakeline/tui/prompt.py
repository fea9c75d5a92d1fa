"""Where the user types."""

from dataclasses import dataclass

from textual import events
from textual.message import Message
from textual.widgets import TextArea

from wakeline.core.text import for_terminal


class Prompt(TextArea):
    @dataclass
    class Submitted(Message):
        text: str

    def __init__(self) -> None:
        super().__init__(placeholder="Ask, or describe a task. /help lists the commands.", highlight_cursor_line=False)
        self.cursor_blink = False  # a blink would wake an idle app twice a second
        self._sent: list[str] = []
        self._recalled = 0  # how far back in `_sent`
        self._draft = ""

    def put(self, text: str) -> None:
        self.text = text
        self.move_cursor(self.document.end)

    async def _on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            self._submit()
        elif event.key in ("shift+enter", "alt+enter", "ctrl+j"):
            self.insert("\n")
        elif event.key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            self._recall(1)
        elif event.key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location):
            self._recall(-1)
        else:
            return
        event.stop()
        event.prevent_default()

    async def _on_paste(self, event: events.Paste) -> None:
        event.text = for_terminal(event.text.replace("\r\n", "\n").replace("\r", "\n"))
        event.stop()

    def _submit(self) -> None:
        if self.text.strip():
            self._sent.append(self.text)
            self._recalled = 0
            self.post_message(self.Submitted(self.text))
            self.clear()

    def _recall(self, step: int) -> None:
        if 0 <= self._recalled + step <= len(self._sent):
            self._draft = self._draft if self._recalled else self.text
            self._recalled += step
            self.put(self._sent[-self._recalled] if self._recalled else self._draft)
