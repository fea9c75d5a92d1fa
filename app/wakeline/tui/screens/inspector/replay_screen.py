"""The screen on which a request is tried again, and the replies are compared."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.message import Message

from wakeline.core.errors import UsageError
from wakeline.core.live import Live, Progress, ReplyGrew
from wakeline.host.replays.attempts import Attempt
from wakeline.tui.composer import external_editor
from wakeline.tui.drawing.attempts import (
    COPY_ATTEMPT,
    OPEN_ATTEMPT,
    Coming,
    columns_that_fit,
    paint_attempts,
)
from wakeline.tui.input.clipboard import Copy
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.screens.pickers import ModelPicker
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.controls import Choice
from wakeline.tui.widgets.text_view import TextView

_INVITATION = (
    "Send the request to this model as it is, or edit it first. No tool runs, and the conversation is not changed."
)
_REDRAW_EVERY_S = 0.1


class ReplayScreen(Dialog[int]):
    """The screen closes with the seq of a call that the user wants to inspect."""

    BUTTONS: ClassVar[Mapping[str, str]] = {
        "enter": "Send",
        "e": "Edit and send",
        "m": "Model",
        "x": "Stop",
        "left": "Earlier",
        "right": "Later",
    }

    @dataclass
    class Grew(Message):
        update: Live

    def __init__(self, session: LinkedSession, seq: int, *, edit_at_once: bool = False) -> None:
        super().__init__("Try it again", size="full")
        self._session = session
        self._seq = seq
        self._edit_at_once = edit_at_once
        self._model = ""
        self._attempts: list[Attempt] = []
        self._coming: Coming | None = None
        self._is_sending = False
        self._hidden_at_right = 0  # So many of the newest columns have been scrolled out of view.
        self._edits: dict[str, str] = {}  # By model, this has the request as the user last left it in the editor.
        self._has_grown = False
        self._view = TextView()

    def body(self) -> ComposeResult:
        yield self._view

    def on_mount(self) -> None:
        self._redrawing = self.set_interval(_REDRAW_EVERY_S, self._show_if_grown, pause=True)
        self.attempt(self._open())

    async def _open(self) -> None:
        await self._load()
        original = self._attempts[0].call
        self._model = original.model
        self._coming = None if len(self._attempts) > 1 else Coming(self._model, _INVITATION)
        self._show()
        if self._edit_at_once:
            self.press_button("e")

    async def _load(self) -> None:
        self._attempts = await self._session.ask(lambda handle: handle.lookups.attempts(self._seq))

    def _choose(self, model: str) -> None:
        self._model = model
        self._coming = Coming(model, _INVITATION)
        self._hidden_at_right = 0
        self._show()

    def _show(self) -> None:
        if not self._attempts:
            return
        original, *replays = self._attempts
        others: list[Attempt | Coming] = [*replays, *filter(None, [self._coming])]
        room = columns_that_fit(self._view.size.width) - 1
        self._hidden_at_right = max(min(self._hidden_at_right, len(others) - room), 0)
        end = len(others) - self._hidden_at_right
        self._view.show(partial(paint_attempts, [original, *others[max(end - room, 0) : end]]), from_top=False)
        self.retitle(f"Try call {original.call.number} again · on {self._model}")
        for choice in self.query(Choice):
            if choice.key in ("left", "right"):
                choice.display = len(others) > room
            elif choice.key != "escape":
                choice.display = self._is_sending == (choice.key == "x")

    def on_resize(self) -> None:
        self.call_after_refresh(self._show)

    def press_button(self, key: str) -> None:
        if key in ("left", "right"):
            self._hidden_at_right += 1 if key == "left" else -1
            self._show()
        elif key == "x":
            self.workers.cancel_group(self, "replay")
        elif self._is_sending or not self._attempts:
            return
        elif key == "m":
            self.attempt(self._pick_model())
        else:
            self.attempt(self._send(edit=key == "e"), group="replay")

    async def _pick_model(self) -> None:
        if model := await self.app.push_screen_wait(ModelPicker(self._session, self._model)):
            self._choose(model)

    async def _send(self, *, edit: bool) -> None:
        seq, model = self._seq, self._model
        self._is_sending = True
        self._coming = Coming(model, "Waiting for the model…")
        self._hidden_at_right = 0
        self.show_message("")
        self._show()
        try:
            edited = await self._edited_request() if edit else None
            self._redrawing.resume()
            await self._session.ask(
                lambda handle: handle.replays.send(
                    seq, model, edited=edited, on_update=lambda update: self.post_message(self.Grew(update))
                )
            )
        finally:
            self._redrawing.pause()
            self.call_later(lambda: self.attempt(self._show_outcome(), group="outcome"))

    async def _edited_request(self) -> str:
        seq, model = self._seq, self._model
        draft = self._edits.get(model) or await self._session.ask(lambda handle: handle.replays.draft(seq, model))
        edited = external_editor.edit(self.app, draft, file_name="request.json")
        if edited == draft.removesuffix("\n") or not edited.strip():
            raise UsageError("The file was left unchanged or empty, so nothing was sent.")
        self._edits[model] = edited
        return edited

    async def _show_outcome(self) -> None:
        known = len(self._attempts)
        await self._session.ask(lambda handle: handle.replays.idle())  # One that was stopped has yet to record that.
        await self._load()
        self._is_sending = False
        self._coming = None if len(self._attempts) > known else Coming(self._model, _INVITATION)
        self._show()

    def on_replay_screen_grew(self, message: Grew) -> None:
        coming = self._coming
        if not coming or not self._is_sending:
            return
        match message.update:
            case ReplyGrew(text=text, replaces=replaces):
                text = text if replaces else coming.text + text
                self._coming = coming._replace(status="Writing…" if text else "Thinking…", text=text)
            case Progress(label=label) if label:
                self._coming = coming._replace(status=f"{label}…")
        self._has_grown = True

    def _show_if_grown(self) -> None:
        if self._has_grown:
            self._has_grown = False
            self._show()

    def on_invoked(self, message: Invoked) -> None:
        message.stop()
        action, _, seq = message.action.partition(" ")
        if action == OPEN_ATTEMPT:
            self.close(int(seq))
        elif action == COPY_ATTEMPT:
            [attempt] = (attempt for attempt in self._attempts if attempt.call.seq == int(seq))
            self.post_message(Copy(attempt.as_text))
