"""The line above the prompt that says what the agent is doing."""

import time

from textual.timer import Timer
from textual.widgets import Static

from wakeline.core import events as e
from wakeline.core.live import Progress, ReplyGrew, Update, WorkChanged
from wakeline.core.state import REPLAY_THREAD, SHELL_THREAD
from wakeline.core.text import for_terminal, progress_bar
from wakeline.host.display.flow_text import flow_status

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAMES_A_SECOND = 10
_FRAME_S = 1 / _FRAMES_A_SECOND


class Activity(Static):
    def __init__(self) -> None:
        super().__init__(markup=False)
        self.working = False
        self._doing = self._hint = self._flashed = ""
        self._has_side_command = False
        self._since = 0.0
        self._timer: Timer | None = None

    def on_mount(self) -> None:
        self._timer = self.set_interval(_FRAME_S, self._tick, pause=True)

    def set_hint(self, hint: str) -> None:
        """Set what is shown while no work is going on."""
        self._hint = hint
        self._tick()

    def set_side_command(self, *, is_running: bool) -> None:
        """Say whether a `!command` runs beside the turn, since Esc then stops that first."""
        if is_running != self._has_side_command:
            self._has_side_command = is_running
            self._tick()

    def apply(self, update: Update) -> None:
        if isinstance(update, e.Record) and update.thread == SHELL_THREAD:
            return
        if isinstance(update, e.Record) and update.thread == REPLAY_THREAD:
            return
        match update.event if isinstance(update, e.Record) else update:
            case WorkChanged(working=working) if self._timer:
                self.working = working
                self._doing = "Starting"
                self._since = time.monotonic()
                if working:
                    self._timer.resume()
                else:
                    self._timer.pause()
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
                if "." in update.thread:
                    self._doing = "Sub-agents at work"
                elif self._doing == "Starting":  # A flow's node has been resumed.
                    self._doing = "Working"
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
        """Show a text for a moment, whether or not work is going on. With negative seconds it stays."""
        self._flashed = text = for_terminal(text)
        self._tick()

        def fade() -> None:
            if self._flashed is text:  # No other text has taken its place.
                self._flashed = ""
            self._tick()

        if seconds >= 0:
            self.set_timer(max(seconds, _FRAME_S), fade)

    @property
    def can_be_stopped(self) -> bool:
        return self.working or self._has_side_command

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._since

    def _tick(self) -> None:
        escape = "Esc stops your command" if self._has_side_command else ""
        if self.working:
            spinner = _SPINNER[int(self.elapsed_s * _FRAMES_A_SECOND) % len(_SPINNER)]
            text = f"{spinner} {self._doing} · {self.elapsed_s:.0f} s · {self._flashed or escape or 'Esc interrupts'}"
        else:
            text = self._flashed or escape or self._hint
        self.update(text, layout=False)
