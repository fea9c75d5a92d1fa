"""What appears above the prompt when something waits for the user."""

import json
import time
from concurrent.futures import Future
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.message import Message
from textual.screen import ModalScreen
from textual.widgets import Input, Static, TextArea

from wakeline.core import events as e
from wakeline.core.commands import Answer, Approve, Deny, EditArguments, Offer, Reply
from wakeline.core.text import for_terminal, one_line, to_json
from wakeline.core.values import Json
from wakeline.tui.lines import Preview


def plain(text: str, classes: str = "") -> Static:
    return Static(for_terminal(text), markup=False, classes=classes)


class Choice(Static):
    """A button of one line, which names its key."""

    @dataclass
    class Chosen(Message):
        key: str

    def __init__(self, key: str, label: str) -> None:
        super().__init__(
            Content.assemble((key, "bold $text-accent"), " ", for_terminal(label)), id=f"key-{key.replace('+', '-')}"
        )
        self.key = key

    def on_click(self) -> None:
        self.post_message(self.Chosen(self.key))


@dataclass
class Answered(Message):
    answer: Answer


class Left(Message):
    """Quit, leaving the call pending."""


class Panel(Vertical, can_focus=True):
    deaf_until = 0.0  # keys meant for the prompt, or for the panel before, must not answer this one

    def is_typing(self, event: events.Event) -> bool:
        """Whether it is text for the prompt, and no answer."""
        if isinstance(event, events.Key):
            return event.is_printable and not self._has_choice(event.key)
        return isinstance(event, events.Paste)

    def _has_choice(self, key: str) -> bool:
        return any(choice.key == key for choice in self.query(Choice))

    def on_key(self, event: events.Key) -> None:
        if not self.has_focus:
            return
        if event.key in ("up", "down", "pageup", "pagedown") and (previews := self.query(Preview)):
            page = max(previews.first().size.height - 1, 1)
            rows = {"up": -1, "down": 1, "pageup": -page, "pagedown": page}[event.key]
            previews.first().scroll_relative(y=rows, animate=False)
        elif not self._has_choice(event.key):
            return
        elif time.monotonic() >= self.deaf_until:
            self.choose(event.key)
        event.stop()

    def on_choice_chosen(self, event: Choice.Chosen) -> None:
        self.choose(event.key)

    def choose(self, key: str) -> None:
        raise NotImplementedError


class ApprovalPanel(Panel):
    def __init__(self, asked: e.ApprovalRequested) -> None:
        super().__init__()
        self._asked = asked

    def compose(self) -> ComposeResult:
        asked = self._asked
        place = asked.summary.removeprefix(f"Run {asked.preview}")
        yield plain(
            f"Run this command{place}?" if asked.effect == "command" else f"{one_line(asked.summary, 200)}?", "title"
        )
        if asked.reason:
            yield plain(asked.reason, "reason")
        if asked.preview and (asked.effect != "web" or asked.preview.removeprefix("GET ") not in asked.summary[:200]):
            yield Preview(asked.preview, is_diff=asked.effect == "edit")
        with Horizontal(classes="choices"):
            for key, label in {
                "y": "Yes",
                "n": "No",
                "r": "No, with a reason",
                "a": "All",
                "e": "Edit",
                "q": "Quit",
            }.items():
                yield Choice(key, label)
        if asked.always:
            what = (
                "edits" if asked.effect == "edit" else one_line(", ".join(grant.pattern for grant in asked.always), 200)
            )
            with Horizontal(classes="choices always"):
                yield Choice("s", "This session")
                yield Choice("w", "This workspace")
                yield plain(f"always allow {what}", "hint")

    def choose(self, key: str) -> None:
        call_id = self._asked.call_id
        answers: dict[str, Answer] = {
            "y": Approve(call_id),
            "a": Approve(call_id, "all"),
            "s": Approve(call_id, "session"),
            "w": Approve(call_id, "workspace"),
            "n": Deny(call_id),
        }
        if key in answers:
            self.post_message(Answered(answers[key]))
        elif key == "r" and not self.query(Input):
            self.mount(reason := Reason(placeholder="Tell the model why, or what to do instead, then press Enter"))
            reason.focus()
        elif key == "e":
            self.app.push_screen(ArgumentsEditor(self._asked.tool, self._asked.arguments), self._on_edited)
        elif key == "q":
            self.post_message(Left())

    def _on_edited(self, arguments: Json | None) -> None:
        if arguments is not None:
            self.post_message(Answered(EditArguments(self._asked.call_id, arguments)))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.post_message(Answered(Deny(self._asked.call_id, event.value)))


class Reason(Input):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "leave", "Back", id="reason.leave")]

    def action_leave(self) -> None:
        self.query_ancestor(Panel).focus()
        self.remove()


class QuestionPanel(Panel):
    """Answered by a click, or in the prompt."""

    def __init__(self, asked: e.QuestionAsked) -> None:
        super().__init__()
        self._asked = asked
        self.can_focus = False

    def compose(self) -> ComposeResult:
        yield plain(self._asked.question, "title")
        for number, choice in enumerate(self._asked.choices, 1):
            yield Choice(str(number), choice)
        yield plain(
            "Type a number or your own answer below." if self._asked.choices else "Type your answer below.", "hint"
        )

    def choose(self, key: str) -> None:
        self.post_message(Answered(Reply(self._asked.call_id, key)))


class OfferPanel(Panel):
    class Settled(Message):
        pass

    def __init__(self, offer: Offer, choice: "Future[bool]") -> None:
        super().__init__()
        self._offer = offer
        self._choice = choice

    def compose(self) -> ComposeResult:
        yield plain(self._offer.title, "title")
        yield plain(self._offer.detail)
        with Horizontal(classes="choices"):
            yield Choice("y", self._offer.yes)
            yield Choice("n", self._offer.no)

    def choose(self, key: str) -> None:
        if not self._choice.done():
            self.post_message(self.Settled())
            self._choice.set_result(key == "y")


class ArgumentsEditor(ModalScreen[Json | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", "Use these", id="arguments.save", priority=True),
        Binding("escape", "dismiss", "Back", id="arguments.leave", priority=True),
    ]

    def __init__(self, tool: str, arguments: Json) -> None:
        super().__init__()
        self._tool = tool
        self._arguments = arguments

    def compose(self) -> ComposeResult:
        with Vertical():
            yield plain(f"Arguments of {self._tool}", "title")
            yield TextArea(to_json(self._arguments, indent=2), highlight_cursor_line=False)
            yield plain("", "problem")
            with Horizontal(classes="choices"):
                yield Choice("ctrl+s", "Use these")
                yield Choice("esc", "Back")

    def on_choice_chosen(self, event: Choice.Chosen) -> None:
        if event.key == "esc":
            self.dismiss(None)
        else:
            self.action_save()

    def action_save(self) -> None:
        try:
            arguments = json.loads(self.query_one(TextArea).text)
        except (ValueError, RecursionError) as error:
            problem = f"That is not JSON: {error}"
        else:
            if isinstance(arguments, dict):
                self.dismiss(arguments)
                return
            problem = "The arguments must be one JSON object."
        self.query_one(".problem", Static).update(problem)
