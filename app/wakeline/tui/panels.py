"""What appears above the prompt when something waits for the user."""

import time
from concurrent.futures import Future
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.strip import Strip
from textual.widgets import Input

from wakeline.core import events as e
from wakeline.core.answers import Answer, Approve, Deny, EditArguments, Offer, Reply, labelled
from wakeline.core.plans import read_checklist
from wakeline.core.text import count, one_line, revealed
from wakeline.core.values import Json
from wakeline.host.display.approval_text import as_shown
from wakeline.tui.colours import Palette
from wakeline.tui.controls import Choice, plain
from wakeline.tui.lines import TextView
from wakeline.tui.panes.plan import draw_steps
from wakeline.tui.text import Painter, lines

_WHAT_IS_ASKED = ".title, .reason, Preview, .more"
_FEWEST_COLUMNS = 20
_FEWEST_ROWS = 2  # of a long preview
_LONGEST_TITLE = 200
_UNSEEN_S = 0.6  # a click this soon was meant for what was there before
_CHOICES = {"y": "Yes", "n": "No", "r": "No, with a reason", "a": "All", "e": "Edit", "q": "Quit"}
_PLAN_CHOICES = {"y": "Accept", "e": "Edit", "r": "Send back with a reason", "n": "Send back", "q": "Quit"}


@dataclass
class Answered(Message):
    answer: Answer


class Left(Message):
    """Quit, leaving the call pending."""


class Preview(TextView, can_focus=False):
    """The diff or the command, whole, however long. Its `sign` says how much is scrolled out of view."""

    def __init__(self, painter: Painter) -> None:
        super().__init__(painter)
        self.sign = plain("", "more")
        self._signed = ""

    def painted(self) -> None:
        self.query_ancestor(Panel).remove_class("-unpainted")
        self.update_sign()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.update_sign()

    def update_sign(self) -> None:
        above = self.scroll_offset.y
        below = self.virtual_size.height - self.size.height - above
        words = ""
        if below > 0:
            words = f"↓ {count(below, 'more line')} below. PageDown scrolls."
        elif above > 0:
            words = f"↑ {count(above, 'more line')} above."
        if words != self._signed:
            self._signed = words
            self.sign.update(words, layout=False)


def _painter_of(asked: e.ApprovalRequested) -> Painter:
    def paint(width: int, palette: Palette) -> list[Strip]:
        from wakeline.tui.code import draw_code, draw_diff

        if asked.effect == "edit":
            return draw_diff(asked.preview, width, palette)
        if asked.effect == "plan":
            return draw_steps(read_checklist(asked.preview), width, palette)
        language = {"execute_command": "bash", "execute_python": "python"}.get(asked.tool, "")
        language = "json" if asked.effect == "mcp" else language
        return draw_code(asked.preview or asked.summary, language, width, palette)

    return paint


class Panel(Vertical, can_focus=True):
    def __init__(self) -> None:
        super().__init__()
        self.shown_at = time.monotonic()
        self.deaf_until = self.shown_at  # keys meant for the prompt, or for the panel before, must not answer this one
        self.clickable_at = self.shown_at + _UNSEEN_S

    def has_choice(self, key: str) -> bool:
        return any(choice.key == key for choice in self.query(Choice))

    def previewing(self, painter: Painter) -> ComposeResult:
        self.add_class("-unpainted")  # The question is not put before its subject is on the screen.
        preview = Preview(painter)
        yield from (preview, preview.sign)

    def is_in_view(self, parts: str = _WHAT_IS_ASKED) -> bool:
        """Tell whether the screen has room for these parts of the panel."""
        screen = self.screen.size.region
        if any(preview.size.height < min(preview.virtual_size.height, _FEWEST_ROWS) for preview in self.query(Preview)):
            return False
        return screen.width >= _FEWEST_COLUMNS and all(
            part.region.area and screen.contains_region(part.region) for part in self.query(parts)
        )

    def may_agree(self, parts: str = _WHAT_IS_ASKED) -> bool:
        """No key or click agrees to what cannot be seen."""
        return not self.has_class("-unpainted") and self.is_in_view(parts)

    def on_key(self, event: events.Key) -> None:
        if self.has_focus and event.key in ("up", "down", "pageup", "pagedown") and (previews := self.query(Preview)):
            page = max(previews.first().size.height - 1, 1)
            rows = {"up": -1, "down": 1, "pageup": -page, "pagedown": page}[event.key]
            previews.first().scroll_relative(y=rows, animate=False)
            event.stop()

    def on_choice_chosen(self, event: Choice.Chosen) -> None:
        if time.monotonic() >= self.clickable_at:
            self.choose(event.key)

    def choose(self, key: str) -> None:
        raise NotImplementedError


class ApprovalPanel(Panel):
    def __init__(self, asked: e.ApprovalRequested, asker: str = "") -> None:
        """`asker` names a sub-agent or a flow's node."""
        super().__init__()
        self._asked = asked
        self._asker = asker

    def compose(self) -> ComposeResult:
        asked = as_shown(self._asked)
        titles = {
            "execute_command": f"Run this command{asked.summary.removeprefix(f'Run {asked.preview}')}",
            "execute_python": "Run this Python",
        }
        by_effect = {"plan": "Accept this plan", "mcp": f"Call {one_line(asked.summary.partition(' {')[0], 200)}"}
        title = by_effect.get(asked.effect) or titles.get(asked.tool) or one_line(asked.summary, _LONGEST_TITLE)
        yield plain(f"{title}?" + f"  ({self._asker})" * bool(self._asker), "title")
        if asked.reason:
            yield plain(asked.reason, "reason")
        is_in_title = asked.effect == "web" and asked.preview.removeprefix("GET ") in title
        if (asked.preview and not is_in_title) or len(asked.summary) > _LONGEST_TITLE:
            yield from self.previewing(_painter_of(asked))
        else:
            yield plain("", "more")
        with Horizontal(classes="choices"):
            for key, label in (_PLAN_CHOICES if asked.effect == "plan" else _CHOICES).items():
                yield Choice(key, label)
        if asked.always:
            edits = asked.effect == "edit"
            with Horizontal(classes="choices always"):
                yield Choice("s", "Allow edits in this session" if edits else "Always in this session")
                yield Choice("w", "Always in this workspace")
                yield plain("" if edits else one_line(", ".join(grant.subject for grant in asked.always), 200), "hint")

    def choose(self, key: str) -> None:
        call_id = self._asked.call_id
        answers: dict[str, Answer] = {
            "y": Approve(call_id),
            "a": Approve(call_id, "all"),
            "s": Approve(call_id, "session"),
            "w": Approve(call_id, "workspace"),
            "n": Deny(call_id),
        }
        if key in ("y", "a") and not self.may_agree():
            return
        if key in ("s", "w") and not self.may_agree(f"{_WHAT_IS_ASKED}, .always .hint"):
            return
        if key in answers:
            self.post_message(Answered(answers[key]))
        elif key == "r" and not self.query(Input):
            self.mount(reason := Reason(placeholder="Tell the model why, or what to do instead, then press Enter"))
            reason.cursor_blink = False
            reason.focus()
        elif key == "e":
            from wakeline.tui.screens.arguments import ArgumentsEditor, PlanEditor

            asked = self._asked
            editor = (
                PlanEditor(asked.preview) if asked.effect == "plan" else ArgumentsEditor(asked.tool, asked.arguments)
            )
            self.app.push_screen(editor, self._on_edited)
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


class OfferPanel(Panel):
    class Settled(Message):
        pass

    def __init__(self, offer: Offer, choice: "Future[bool]") -> None:
        super().__init__()
        self._offer = offer
        self._choice = choice

    def compose(self) -> ComposeResult:
        yield plain(revealed(self._offer.title, inline=True), "title")
        yield from self.previewing(lambda width, _: lines(revealed(self._offer.detail), width))
        with Horizontal(classes="choices"):
            yield Choice("y", self._offer.yes)
            yield Choice("n", self._offer.no)

    def choose(self, key: str) -> None:
        if not self._choice.done() and (key != "y" or self.may_agree()):
            self.post_message(self.Settled())
            self._choice.set_result(key == "y")
