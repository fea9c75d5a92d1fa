"""The panel for a question that the model or a flow asks."""

from textual.app import ComposeResult

from wakeline.core import events as e
from wakeline.core.answers import Reply, labelled
from wakeline.tui.pending.panel import Answered, Panel
from wakeline.tui.widgets.controls import Choice, plain


class QuestionPanel(Panel):
    """Answered by a click, or in the prompt."""

    def __init__(self, asked: e.QuestionAsked) -> None:
        super().__init__()
        self._asked = asked
        self.can_focus = False

    def compose(self) -> ComposeResult:
        yield plain(self._asked.question, "title")
        labels = list(labelled(self._asked))
        for at, choice in enumerate(self._asked.choices):
            yield Choice(str(at), choice, shown_key=labels[at] if labels else "-")
        ways = []
        if labels:
            ways.append("a number" if labels[0].isdigit() else "a letter")
        if self._asked.free_text:
            ways.append("your own answer" if labels else "your answer")
        yield plain(f"Type {' or '.join(ways) or 'one of them'} below.", "hint")

    def choose(self, key: str) -> None:
        self.post_message(Answered(Reply(self._asked.call_id, self._asked.choices[int(key)])))
