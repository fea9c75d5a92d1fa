"""The two lines that say what is going on: the activity above the prompt, and the status bar below it."""

import time
from pathlib import Path

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.timer import Timer
from textual.widgets import Static

from wakeline.core import events as e
from wakeline.core.live import Progress, ReplyGrew, Update, WorkChanged
from wakeline.core.state import State
from wakeline.core.text import for_terminal, progress_bar

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


def _short(tokens: int) -> str:
    if tokens < 1000:
        return str(tokens)
    return f"{tokens / 1000:.1f}".removesuffix(".0") + "k" if tokens < 999_950 else f"{tokens / 1e6:.1f}M"


class Activity(Static):
    def __init__(self) -> None:
        super().__init__(markup=False)
        self.working = False
        self._doing = self._hint = ""
        self._since = 0.0
        self._timer: Timer | None = None

    def on_mount(self) -> None:
        self._timer = self.set_interval(0.1, self._tick, pause=True)

    def rest(self, hint: str) -> None:
        """What to show while no work is going on."""
        self._hint = hint
        self._tick()

    def apply(self, update: Update) -> None:
        match update.event if isinstance(update, e.Record) else update:
            case WorkChanged(working=working) if self._timer:
                self.working, self._doing, self._since = working, "Starting", time.monotonic()
                (self._timer.resume if working else self._timer.pause)()
                self._tick()
            case Progress(label=label, done_bytes=done, total_bytes=total):
                self._doing = f"{label} {progress_bar(done, total)}".strip() or "Starting"
            case e.ModelRequested():
                self._doing = "Waiting for the model"
            case ReplyGrew(text=text, reasoning=reasoning) if text or reasoning:
                self._doing = "Writing" if text else "Thinking"
            case e.ModelFailed():
                self._doing = "Waiting to retry"
            case e.CallStarted(tool=tool):
                self._doing = f"Running {for_terminal(tool)}"

    def _tick(self) -> None:
        elapsed = time.monotonic() - self._since
        frame = _SPINNER[int(elapsed * 10) % len(_SPINNER)]
        self.update(
            f"{frame} {self._doing} · {elapsed:.0f} s · Esc interrupts" if self.working else self._hint, layout=False
        )


class StatusBar(Horizontal):
    def __init__(self, model: str) -> None:
        """`model` stands in until the session is open."""
        super().__init__()
        self._left = Static(for_terminal(model), id="model", markup=False)
        self._right = Static(id="usage", markup=False)

    def compose(self) -> ComposeResult:
        yield self._left
        yield self._right

    def show(self, state: State) -> None:
        settings, usage = state.settings, state.usage
        model = "/".join(filter(None, (settings.provider, settings.model))) or "no model"
        effort = settings.effort and f"effort {settings.effort}"
        left = for_terminal(" · ".join(filter(None, (model, settings.approvals, effort, Path(state.workspace).name))))
        about = "~" if usage.estimated else ""
        parts = [f"{about}{_short(usage.input_tokens)} in {_short(usage.output_tokens)} out"]
        if state.prepared:
            parts.insert(0, f"context {state.context_tokens / state.prepared.profile.window:.0%}")
        if usage.cost_usd:
            parts.append(f"${usage.cost_usd:.2f}" if usage.cost_usd >= 0.1 else f"${usage.cost_usd:.3f}")
        for widget, text in ((self._left, left), (self._right, " · ".join(parts))):
            if widget.content != text:
                widget.update(text)
