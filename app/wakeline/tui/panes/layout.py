"""Which panes show and how large they are, kept from one run to the next."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from wakeline.config import environment
from wakeline.config.disk.private_files import write_private
from wakeline.config.formats.json_files import read_json
from wakeline.core.errors import UsageError

PANES = ("chat", "plan", "ledger", "files")
# As shares of the width for the files and for the column of plan and ledger, and of that column's height for the plan.
_LIMITS = {"files": (0.08, 0.35), "side": (0.15, 0.55), "plan": (0.1, 0.85)}


@dataclass(frozen=True, slots=True)
class Layout:
    shown: tuple[str, ...] = ("chat", "plan", "ledger")
    maximised: str | None = None
    files: float = 0.18
    side: float = 0.32
    plan: float = 0.3

    def resized(self, name: str, share: float) -> "Layout":
        least, most = _LIMITS[name]
        return replace(self, **{name: round(min(most, max(least, share)), 3)})  # type: ignore[arg-type]

    def showing(self, pane: str, shown: bool) -> "Layout":
        """One pane always stays."""
        panes = tuple(each for each in PANES if (shown if each == pane else each in self.shown))
        return replace(self, shown=panes or ("chat",), maximised=None)


def load_layout() -> Layout:
    """Only wakeline writes the file, so one that does not fit is simply not used."""
    with suppress(UsageError, LookupError, TypeError):
        data = read_json(environment.home() / "layout.json")
        shown = tuple(pane for pane in PANES if pane in data["shown"])
        layout = Layout(shown or ("chat",), data["maximised"] if data["maximised"] in PANES else None)
        for name in _LIMITS:
            layout = layout.resized(name, data[name])
        return layout
    return Layout()


def save_layout(layout: Layout) -> None:
    with suppress(OSError):
        write_private(environment.home() / "layout.json", json.dumps(asdict(layout)).encode())
