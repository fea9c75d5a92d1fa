"""The line above the prompt that says what the agent is doing."""

import time

from textual.timer import Timer
from textual.widgets import Static

from wakeline.core import events as e
from wakeline.core.live import Progress, ReplyGrew, Update, WorkChanged
from wakeline.core.text import for_terminal, progress_bar
from wakeline.host.display.flow_text import flow_status

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class Activity(Static):
    def __init__(self) -> None:
        super().__init__(markup=False)
        self.working = False
        self._doing = self._hint = self._flashed = ""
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
            case e.MessageSent():
                self._flashed = ""
            case e.NodeStarted(place=place):
                self._doing = for_terminal(place.label)
            case e.NodeWaited(until=until) if until:
                self._doing = "Waiting for a timer"
            case e.EventEmitted() as event if status := flow_status(event):
                self.flash(*status)
            case e.ModelRequested() | e.ModelReplied() if isinstance(update, e.Record) and update.thread:
                self._doing = "Sub-agents at work" if "." in update.thread else self._doing
                self._doing = "Working" if self._doing == "Starting" else self._doing  # a node that is resumed
            case e.ModelRequested():
                self._doing = "Waiting for the model"
            case ReplyGrew(text=text, reasoning=reasoning) if text or reasoning:
                self._doing = "Writing" if text else "Thinking"
            case e.ModelFailed():
                self._doing = "Waiting to retry"
            case e.CallStarted(tool=tool):
                self._doing = f"Running {for_terminal(tool)}"
            case e.HookStarted(point=point):
                self._doing = f"Running your {point} hook"
            case e.CallFinished() | e.HookFinished():
                self._doing = "Working"

    def flash(self, text: str, seconds: float = 3) -> None:
        """For a moment, whether or not work is going on. With negative seconds it stays."""
        self._flashed = text = for_terminal(text)
        self._tick()

        def fade() -> None:
            self._flashed = "" if self._flashed is text else self._flashed
            self._tick()

        if seconds >= 0:
            self.set_timer(max(seconds, 0.1), fade)

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._since

    def _tick(self) -> None:
        frame = _SPINNER[int(self.elapsed_s * 10) % len(_SPINNER)]
        doing = f"{frame} {self._doing} · {self.elapsed_s:.0f} s · {self._flashed or 'Esc interrupts'}"
        self.update(doing if self.working else self._flashed or self._hint, layout=False)
