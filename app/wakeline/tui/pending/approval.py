"""The panel that asks whether a tool call may run."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.strip import Strip
from textual.widgets import Input

from wakeline.core import events as e
from wakeline.core.answers import Approve, Deny, EditArguments
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.host.display.approval_text import declared_title, preview_language, reveal_approval
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.link.messages import QuitWanted
from wakeline.tui.pending.panel import WHAT_IS_ASKED, Answered, Panel
from wakeline.tui.widgets.controls import Choice, plain_text

_LONGEST_TITLE = 200
_LONGEST_HINT = 200
_CHOICES = {"y": "Yes", "n": "No", "r": "No, with a reason", "a": "All", "e": "Edit", "q": "Quit"}


def _title_of(asked: e.ApprovalRequested) -> str:
    if asked.effect == "mcp":
        name, _, _ = asked.summary.partition(" {")
        return f"Call {one_line(name, _LONGEST_TITLE)}"
    return declared_title(asked) or one_line(asked.summary, _LONGEST_TITLE)


def _draw_preview(asked: e.ApprovalRequested, width: int, palette: Palette) -> list[Strip]:
    # The first frame does not need a highlighter.
    from wakeline.tui.drawing.code import draw_code
    from wakeline.tui.drawing.diffs import draw_diff

    if asked.effect == "edit":
        return draw_diff(asked.preview, width, palette)
    return draw_code(asked.preview or asked.summary, preview_language(asked), width, palette)


class ApprovalPanel(Panel):
    def __init__(self, asked: e.ApprovalRequested, asker: str = "") -> None:
        """`asker` names a sub-agent or a flow's node."""
        super().__init__()
        self._asked = asked
        self._asker = asker

    def compose(self) -> ComposeResult:
        asked = reveal_approval(self._asked)
        title = _title_of(asked)
        yield plain_text(f"{title}?  ({self._asker})" if self._asker else f"{title}?", "title")
        if asked.reason:
            yield plain_text(asked.reason, "reason")
        is_in_title = asked.effect == "web" and asked.preview.removeprefix("GET ") in title
        if (asked.preview and not is_in_title) or len(asked.summary) > _LONGEST_TITLE:
            yield from self.compose_preview(partial(_draw_preview, asked))
        else:
            yield plain_text("", "more")
        with Horizontal(classes="choices"):
            for key, label in _CHOICES.items():
                yield Choice(key, label)
        if asked.always:
            is_edit = asked.effect == "edit"
            subjects = ", ".join(grant.subject for grant in asked.always)
            with Horizontal(classes="choices always"):
                yield Choice("s", "Allow edits in this session" if is_edit else "Always in this session")
                yield Choice("w", "Always in this workspace")
                yield plain_text("" if is_edit else one_line(subjects, _LONGEST_HINT), "hint")

    def choose(self, key: str) -> None:
        call_id = self._asked.call_id
        with_grants = f"{WHAT_IS_ASKED}, .always .hint"
        match key:
            case "y" if self.may_agree():
                self.post_message(Answered(Approve(call_id)))
            case "a" if self.may_agree():
                self.post_message(Answered(Approve(call_id, "all")))
            case "s" if self.may_agree(with_grants):
                self.post_message(Answered(Approve(call_id, "session")))
            case "w" if self.may_agree(with_grants):
                self.post_message(Answered(Approve(call_id, "workspace")))
            case "n":
                self.post_message(Answered(Deny(call_id)))
            case "r" if not self.query(Input):
                self._ask_for_reason()
            case "e":
                self._open_editor()
            case "q":
                self.post_message(QuitWanted())

    def _ask_for_reason(self) -> None:
        reason = Reason(placeholder="Tell the model why, or what to do instead, then press Enter")
        self.mount(reason)
        reason.cursor_blink = False
        reason.focus()

    def _open_editor(self) -> None:
        from wakeline.tui.screens.arguments import ArgumentsEditor

        self.app.push_screen(ArgumentsEditor(self._asked.tool, self._asked.arguments), self._on_edited)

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
