"""The lines that say what is going on: the activity above the prompt, and the status bar below it."""

import time
from pathlib import Path

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip
from textual.timer import Timer
from textual.widgets import Static

from wakeline.config.schema.budgets import Budgets
from wakeline.core import events as e
from wakeline.core.live import Progress, ReplyGrew, Update, WorkChanged
from wakeline.core.state import State
from wakeline.core.text import count, dollars, for_terminal, progress_bar, short_count
from wakeline.host.display.flow_text import flow_status
from wakeline.tui.lines import Bar
from wakeline.tui.text import BOLD, PLAIN, button, fit, spread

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


class StatusBar(Bar):
    """Everything in it is a button. Where one line is too short it takes two."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.budgets = Budgets()
        self.all_approved = False
        self.sandbox_works = True
        self.servers: tuple[str, ...] = ()
        self.branch: str | None = None
        self.gpu_percent: float | None = None

    def draw(self, width: int) -> list[Strip]:
        state, settings, palette = self.state, self.state.settings, self.palette
        folder = fit(Path(state.workspace).name or "/", 20) + (f" ({fit(self.branch, 18)})" if self.branch else "")
        place = [[button(folder, palette.muted, "/workspaces")]]
        approvals = "all" if self.all_approved else settings.approvals
        modes = [
            [button(fit(Path(settings.agent).name.removesuffix(".json"), 24), palette.muted, "/agent")],
            *[[button(f"effort {settings.effort}", palette.muted, "/effort")]] * bool(settings.effort),
            [button(approvals, palette.warning if approvals in ("auto", "all") else PLAIN, "/approvals")],
        ]
        if settings.executor:
            place = [[button(f"tools on {fit(settings.executor, 20)}", palette.warning + BOLD, "/executor status")]]
        if servers := self.servers:
            failing = any(each not in ("ready", "starting") for each in servers)
            label = f"mcp {servers.count('ready')}/{len(servers)}"
            place.append([button(label, palette.bad if failing else palette.muted, "/mcp")])
        if settings.sandbox and not settings.executor:
            label, style = ("sandbox", palette.good) if self.sandbox_works else ("no sandbox", palette.bad)
            modes.append([button(label, style, "/sandbox")])
        place += [[button(count(len(state.jobs), "job"), palette.accent, "/jobs")]] * bool(state.jobs)
        switches = [self._switch("plan", settings.plan), self._switch("review", settings.review)]
        meters = self._meters()
        name = settings.model_name if settings.model else "choose a model" if state.seq else "…"
        whole = self._joined([*place, [button(fit(name, 48), palette.accent, "/model")], *modes, *switches])
        if whole.cell_length + meters.cell_length + 2 <= width:
            return [spread(whole, meters, width)]
        room = max(width - self._joined([*modes, *switches]).cell_length - 4, 8)
        model = [button(fit(name, room), palette.accent, "/model")]
        return [
            spread(self._joined([model, *modes]), self._joined(switches), width),
            spread(self._joined(place), [Segment(" ", PLAIN), *meters], width),
        ]

    def _joined(self, items: list[list[Segment]]) -> Strip:
        return Strip([segment for item in items for segment in (Segment("  ", PLAIN), *item)][1:])

    def _switch(self, name: str, on: bool) -> list[Segment]:
        style = self.palette.good + BOLD if on else self.palette.muted
        return [button(f"{'●' if on else '○'} {name}", style, f"/{name} toggle")]

    def _pressure(self, share: float) -> Style:
        return self.palette.bad if share >= 0.9 else self.palette.warning if share >= 0.7 else self.palette.muted

    def _meters(self) -> Strip:
        state, usage, muted = self.state, self.state.usage, self.palette.muted
        share = state.context_share
        full = min(round(share * 5 + 0.49), 5)
        context = [("━" * full, self._pressure(share) if share >= 0.7 else self.palette.accent)]
        context += [("─" * (5 - full), self.palette.faint), (f" {share:.0%}", self._pressure(share))]
        tokens = f"{'~' * usage.estimated}{short_count(usage.input_tokens)} in {short_count(usage.output_tokens)} out"
        items = [[button(text, style, "context") for text, style in context], [button(tokens, muted, "/status")]]
        if usage.cost_usd:
            items.append([button(dollars(usage.cost_usd), muted, "/status")])
        if state.turn:
            spent, limits = state.turn.spent.usage, self.budgets
            pairs = (spent.input_tokens, limits.hard_input_tokens), (spent.cost_usd, limits.cost_usd)
            if shares := [used / limit for used, limit in pairs if limit]:
                items.append([button(f"budget {max(shares):.0%}", self._pressure(max(shares)), "/budget")])
        if self.gpu_percent is not None:
            items.append([button(f"GPU {self.gpu_percent:.0f}%", muted, "/gpu status")])
        return self._joined(items)
