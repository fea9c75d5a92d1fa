"""The bar below the prompt, with the session's settings and what it has used."""

from pathlib import Path

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.config.schema.budgets import Budgets
from wakeline.core.costs import cost_text
from wakeline.core.server_state import ServerState
from wakeline.core.state import State
from wakeline.core.text import count, short_count
from wakeline.host.display.model_text import current_fallback, model_label
from wakeline.tui.bars import tips
from wakeline.tui.drawing.text import BOLD, PLAIN, button, fit, spread
from wakeline.tui.widgets.base import Bar

_METER_CELLS = 5
# A meter changes colour when these shares of its limit have been used.
_WARNING_SHARE = 0.7
_ALARM_SHARE = 0.9
_GAP = Segment("  ", PLAIN)


class StatusBar(Bar):
    """Everything in the bar is a button. Where one line is too short it takes two."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.budgets = Budgets()
        self.all_approved = False
        self.sandbox_works = True
        self.servers: tuple[ServerState, ...] = ()
        self.branch: str | None = None
        self.gpu_percent: float | None = None

    def draw(self, width: int) -> list[Strip]:
        settings = self.state.settings
        place = self._place_buttons()
        modes = self._mode_buttons()
        switches = [self._switch("plan", is_on=settings.plan), self._switch("review", is_on=settings.review)]
        meters = self._meters()
        one_line = _join([*place, self._model_button(width=48), *modes, *switches])
        if one_line.cell_length + _GAP.cell_length + meters.cell_length <= width:
            return [spread(one_line, meters, width)]
        model = self._model_button(width=max(width - _join([*modes, *switches]).cell_length - 4, 8))
        return [
            spread(_join([model, *modes]), _join(switches), width),
            spread(_join(place), [Segment(" ", PLAIN), *meters], width),
        ]

    def _place_buttons(self) -> list[Segment]:
        """Return the buttons that say where tools run, and which servers and jobs there are."""
        palette = self.palette
        if executor := self.state.settings.executor:
            buttons = [
                button(f"tools on {fit(executor, 20)}", palette.warning + BOLD, "/executor status", tip=tips.EXECUTOR)
            ]
        else:
            folder = fit(Path(self.state.workspace).name or "/", 20)
            if self.branch:
                folder += f" ({fit(self.branch, 18)})"
            buttons = [button(folder, palette.muted, "/workspaces", tip=tips.folder(self.state, self.branch))]
        if self.servers:
            is_failing = any(state not in (ServerState.READY, ServerState.STARTING) for state in self.servers)
            label = f"mcp {self.servers.count(ServerState.READY)}/{len(self.servers)}"
            buttons.append(
                button(label, palette.bad if is_failing else palette.muted, "/mcp", tip=tips.servers(self.servers))
            )
        if self.state.jobs:
            buttons.append(button(count(len(self.state.jobs), "job"), palette.accent, "/jobs", tip=tips.JOBS))
        return buttons

    def _model_button(self, width: int) -> Segment:
        if current_fallback(self.state):
            return button(fit(model_label(self.state), width), self.palette.warning + BOLD, "/model", tip=tips.FALLBACK)
        if self.state.settings.model:
            name = self.state.settings.model_name
        elif self.state.seq:
            name = "choose a model"
        else:  # The session has yet to open.
            name = "…"
        return button(fit(name, width), self.palette.accent, "/model", tip=tips.MODEL)

    def _mode_buttons(self) -> list[Segment]:
        settings = self.state.settings
        palette = self.palette
        agent = Path(settings.agent).name.removesuffix(".json")
        buttons = [button(fit(agent, 24), palette.muted, "/agent", tip=tips.AGENT)]
        if settings.effort:
            buttons.append(button(f"effort {settings.effort}", palette.muted, "/effort", tip=tips.EFFORT))
        approvals = "all" if self.all_approved else settings.approvals
        style = palette.warning if approvals in ("auto", "all") else PLAIN
        buttons.append(button(approvals, style, "/approvals", tip=tips.approvals(approvals)))
        if settings.sandbox and not settings.executor:
            if self.sandbox_works:
                buttons.append(button("sandbox", palette.good, "/sandbox", tip=tips.SANDBOX))
            else:
                buttons.append(button("no sandbox", palette.bad, "/sandbox", tip=tips.NO_SANDBOX))
        return buttons

    def _switch(self, name: str, *, is_on: bool) -> Segment:
        if is_on:
            return button(f"● {name}", self.palette.good + BOLD, f"/{name} toggle", tip=tips.SWITCHES[name])
        return button(f"○ {name}", self.palette.muted, f"/{name} toggle", tip=tips.SWITCHES[name])

    def _meters(self) -> Strip:
        usage = self.state.usage
        muted = self.palette.muted
        tokens = f"{short_count(usage.input_tokens)} in {short_count(usage.output_tokens)} out"
        if usage.estimated:
            tokens = f"~{tokens}"
        figures = [button(tokens, muted, "/status", tip=tips.tokens(usage))]
        if cost := cost_text(usage):
            figures.append(button(cost, muted, "/status", tip=tips.cost(usage)))
        budget_share = self._budget_share()
        if budget_share is not None:
            style = self._style_for_share(budget_share)
            figures.append(button(f"budget {budget_share:.0%}", style, "/budget", tip=tips.BUDGET))
        if self.gpu_percent is not None:
            figures.append(button(f"GPU {self.gpu_percent:.0f}%", muted, "/gpu status", tip=tips.GPU))
        return Strip([*self._context_meter(), _GAP, *_join(figures)])

    def _context_meter(self) -> list[Segment]:
        share = self.state.context_share
        filled = min(round(share * _METER_CELLS + 0.49), _METER_CELLS)  # A cell that is begun counts as filled.
        style = self._style_for_share(share)
        about = "~" if self.state.window_is_guess else ""
        tip = tips.context(self.state)
        return [
            button("━" * filled, style if share >= _WARNING_SHARE else self.palette.accent, "context", tip=tip),
            button("─" * (_METER_CELLS - filled), self.palette.faint, "context", tip=tip),
            button(f" {about}{share:.0%}", style, "context", tip=tip),
        ]

    def _budget_share(self) -> float | None:
        """Return how much the turn has used of the budget that is nearest its limit, or None if it has none."""
        if not self.state.turn:
            return None
        spent = self.state.turn.spent.usage
        shares = []
        if self.budgets.hard_input_tokens:
            shares.append(spent.input_tokens / self.budgets.hard_input_tokens)
        if self.budgets.cost_usd:
            shares.append(spent.cost_usd / self.budgets.cost_usd)
        return max(shares, default=None)

    def _style_for_share(self, share: float) -> Style:
        if share >= _ALARM_SHARE:
            return self.palette.bad
        if share >= _WARNING_SHARE:
            return self.palette.warning
        return self.palette.muted


def _join(buttons: list[Segment]) -> Strip:
    segments: list[Segment] = []
    for segment in buttons:
        if segments:
            segments.append(_GAP)
        segments.append(segment)
    return Strip(segments)
