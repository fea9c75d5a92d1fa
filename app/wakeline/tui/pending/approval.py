"""The panel that asks whether a tool call may run."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.strip import Strip
from textual.widgets import Input

from wakeline.core import events as e
from wakeline.core.answers import Answer, Approve, Deny, EditArguments
from wakeline.core.plans import read_checklist
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.host.display.approval_text import as_shown
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.plan import draw_steps
from wakeline.tui.drawing.text import Painter
from wakeline.tui.pending.panel import WHAT_IS_ASKED, Answered, Panel
from wakeline.tui.widgets.controls import Choice, plain

_LONGEST_TITLE = 200
_CHOICES = {"y": "Yes", "n": "No", "r": "No, with a reason", "a": "All", "e": "Edit", "q": "Quit"}
_PLAN_CHOICES = {"y": "Accept", "e": "Edit", "r": "Send back with a reason", "n": "Send back", "q": "Quit"}


class Left(Message):
    """Quit, leaving the call pending."""


def _painter_of(asked: e.ApprovalRequested) -> Painter:
    def paint(width: int, palette: Palette) -> list[Strip]:
        from wakeline.tui.drawing.code import draw_code
        from wakeline.tui.drawing.diffs import draw_diff

        if asked.effect == "edit":
            return draw_diff(asked.preview, width, palette)
        if asked.effect == "plan":
            return draw_steps(read_checklist(asked.preview), width, palette)
        language = {"execute_command": "bash", "execute_python": "python"}.get(asked.tool, "")
        language = "json" if asked.effect == "mcp" else language
        return draw_code(asked.preview or asked.summary, language, width, palette)

    return paint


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
        if key in ("s", "w") and not self.may_agree(f"{WHAT_IS_ASKED}, .always .hint"):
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
