"""The bar below the prompt, with the session's settings and what it has used."""

from pathlib import Path

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.config.schema.budgets import Budgets
from wakeline.core.state import State
from wakeline.core.text import count, dollars, short_count
from wakeline.tui.drawing.text import BOLD, PLAIN, button, fit, spread
from wakeline.tui.widgets.base import Bar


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
