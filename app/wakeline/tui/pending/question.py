"""The panel for a question that the model or a flow asks."""

from textual.app import ComposeResult

from wakeline.core import events as e
from wakeline.core.answers import Reply, label_choices
from wakeline.tui.pending.panel import Answered, Panel
from wakeline.tui.widgets.controls import Choice, plain_text


class QuestionPanel(Panel):
    """The question is answered by a click, or in the prompt."""

    def __init__(self, asked: e.QuestionAsked) -> None:
        super().__init__()
        self._asked = asked
        self.can_focus = False

    def compose(self) -> ComposeResult:
        yield plain_text(self._asked.question, "title")
        labels = list(label_choices(self._asked))
        for index, choice in enumerate(self._asked.choices):
            yield Choice(str(index), choice, shown_key=labels[index] if labels else "-")
        ways = []
        if labels:
            ways.append("a number" if labels[0].isdigit() else "a letter")
        if self._asked.free_text:
            ways.append("your own answer" if labels else "your answer")
        yield plain_text(f"Type {' or '.join(ways) or 'one of them'} below.", "hint")

    def choose(self, key: str) -> None:
        self.post_message(Answered(Reply(self._asked.call_id, self._asked.choices[int(key)])))
