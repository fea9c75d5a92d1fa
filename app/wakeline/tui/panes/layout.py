"""Which panes show and how large they are, kept from one run to the next."""

import json
from collections.abc import Container
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Literal

from wakeline.config import environment
from wakeline.config.disk.private_files import write_private
from wakeline.config.formats.json_files import read_json
from wakeline.core.errors import UsageError

PANES = ("chat", "plan", "ledger", "files")
_COLUMNS_FOR_ALL_PANES = 160

# Each divider sets one size. "files" and "side", which is the column of plan and ledger, are shares of the width.
# "plan" is a share of that column's height.
Edge = Literal["files", "side", "plan"]
_LIMITS: dict[Edge, tuple[float, float]] = {"files": (0.08, 0.35), "side": (0.15, 0.55), "plan": (0.1, 0.85)}


@dataclass(frozen=True, slots=True)
class Layout:
    shown: tuple[str, ...] | None = None  # Until the user chooses, the terminal's width decides.
    maximised: str | None = None
    files: float = 0.16
    side: float = 0.3
    plan: float = 0.3

    def resized(self, edge: Edge, share: float) -> "Layout":
        least, most = _LIMITS[edge]
        share = round(min(most, max(least, share)), 3)
        match edge:
            case "files":
                return replace(self, files=share)
            case "side":
                return replace(self, side=share)
            case "plan":
                return replace(self, plan=share)

    def shown_in(self, columns: int) -> tuple[str, ...]:
        return self.shown or (PANES if columns >= _COLUMNS_FOR_ALL_PANES else ("chat", "plan", "ledger"))

    def showing(self, pane: str, columns: int) -> "Layout":
        return replace(self, shown=_in_order({*self.shown_in(columns), pane}), maximised=None)

    def hiding(self, pane: str, columns: int) -> "Layout":
        return replace(self, shown=_in_order(set(self.shown_in(columns)) - {pane}), maximised=None)


def _in_order(panes: Container[str]) -> tuple[str, ...]:
    """Return the panes in their usual order. One always stays, so the chat stands in for none."""
    return tuple(pane for pane in PANES if pane in panes) or ("chat",)


def load_layout() -> Layout:
    """Read the saved layout. Only wakeline writes the file, so one that does not fit is simply not used."""
    with suppress(UsageError, LookupError, TypeError):
        saved = read_json(environment.home() / "layout.json")
        maximised = saved["maximised"] if saved["maximised"] in PANES else None
        layout = Layout(_in_order(saved["shown"]) if saved["shown"] else None, maximised)
        for edge in _LIMITS:
            layout = layout.resized(edge, saved[edge])
        return layout
    return Layout()


def save_layout(layout: Layout) -> None:
    with suppress(OSError):
        write_private(environment.home() / "layout.json", json.dumps(asdict(layout)).encode())
