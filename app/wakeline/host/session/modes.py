"""The approval mode and the sandbox of a session, from one run to the next.

What is stricter than the default is kept, and so is what the user sets in the session. A flag or a variable that
loosens one holds for its own run, and for the rest of a turn that this run leaves unfinished.
"""

from collections.abc import Container, Iterable
from dataclasses import asdict, replace
from typing import Any

from wakeline.config import environment
from wakeline.core import events as e
from wakeline.core.values import KeptModes, Settings
from wakeline.ledger.journal import Journal

# The values of each mode, from the loosest to the strictest.
_VALUES: dict[str, tuple[Any, ...]] = {"approvals": ("auto", "edits", "ask", "strict"), "sandbox": (False, True)}
MODES = tuple(_VALUES)
_OTHER_GUARDS = ("plan", "review", "executor", "max_iterations")


def _stricter(name: str, one: Any, other: Any) -> Any:
    return max(one, other, key=_VALUES[name].index)


def _is_looser(name: str, value: Any, *, than: Any) -> bool:
    return _VALUES[name].index(value) < _VALUES[name].index(than)


def adds_a_guard(before: Settings, after: Settings) -> bool:
    """Tell whether the new settings block a further path, or have a stricter approval mode or the sandbox."""
    stricter = any(_is_looser(name, getattr(before, name), than=getattr(after, name)) for name in MODES)
    return stricter or not set(after.blocked) <= set(before.blocked)


def _with_mode(kept: KeptModes, name: str, value: Any, *, chosen: bool, flagged: bool) -> KeptModes:
    """Return `kept` with that lasting value of the mode, and with whether the user chose it or a flag loosens it."""
    return replace(
        kept,
        **{name: value},
        chosen=_marked(kept.chosen, name, is_marked=chosen),
        flagged=_marked(kept.flagged, name, is_marked=flagged),
    )


def _marked(names: tuple[str, ...], name: str, *, is_marked: bool) -> tuple[str, ...]:
    """Add the name to the names or take it out, keeping the order of `MODES`."""
    marked = set(names) | {name} if is_marked else set(names) - {name}
    return tuple(mode for mode in MODES if mode in marked)


def _is_work(event: e.Event) -> bool:
    """Tell whether the event shows that a turn was worked on in the modes of that moment."""
    if isinstance(event, e.CallDecided):
        return event.by == "mode" and not event.call
    return isinstance(event, e.MessageSent | e.TurnResumed | e.ApprovalRequested)


def _kept_by(settings: Settings) -> KeptModes:
    return KeptModes(settings.approvals, settings.sandbox)


class Modes:
    """Every change of a session's settings passes through this, so that each event says what is kept."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._for_this_turn: set[str] = set()  # The modes that an earlier run's flags still loosen.

    @property
    def kept(self) -> KeptModes:
        state = self._journal.state
        return state.kept_modes or _kept_by(state.settings)

    def begin_run(
        self, settings: Settings, *, stored: Settings, defaults: Settings, flags: Container[str]
    ) -> list[str]:
        """Apply `settings`, in which the flags lie over what was stored. Return what the user should be told."""
        kept = self._journal.state.kept_modes or _kept_by(stored)
        notices = []
        for name in MODES:
            last_run = getattr(stored, name)
            default = getattr(defaults, name)
            is_chosen = name in kept.chosen
            lasting = getattr(kept, name) if is_chosen else _stricter(name, getattr(kept, name), default)

            now = lasting
            if name in flags:
                now = getattr(settings, name)
                if _is_looser(name, lasting, than=now):  # A flag that is stricter lasts.
                    lasting = now
                    is_chosen = False
            elif _is_looser(name, last_run, than=lasting):
                if name in kept.flagged and self._turn_is_open_in(name, last_run):
                    now = last_run
                    self._for_this_turn.add(name)
                notices.append(_ended_notice(name, last_run, lasting, after_this_turn=name in self._for_this_turn))
            elif _is_looser(name, lasting, than=default):
                notices.append(_still_holds_notice(name, lasting, default))

            is_by_variable = bool(environment.name_in_use(name.upper())) and now == default and not is_chosen
            settings = replace(settings, **{name: now})
            kept = _with_mode(kept, name, lasting, chosen=is_chosen, flagged=now != lasting or is_by_variable)
        self._record(settings, kept)
        return notices

    def _turn_is_open_in(self, name: str, value: Any) -> bool:
        """Tell whether the turn is unfinished, and had that value of the mode when it was last worked on."""
        turn = self._journal.state.turn
        if not turn or not turn.unfinished:
            return False
        current = None
        worked_in = None
        for record in self._journal.records:
            event = record.event
            if isinstance(event, e.SettingsChanged):
                current = getattr(event.settings, name)
            elif _is_work(event):
                worked_in = current
            elif isinstance(event, e.Rewound | e.SessionForked):
                worked_in = None
        return bool(worked_in == value)

    def change(self, settings: Settings, chosen: str = "") -> None:
        """Record new settings. A mode that they change, or that `chosen` names, is the user's own choice."""
        kept = self.kept
        for name in MODES:
            if name == chosen or getattr(settings, name) != getattr(self._journal.state.settings, name):
                self._for_this_turn.discard(name)
                kept = _with_mode(kept, name, getattr(settings, name), chosen=True, flagged=False)
        self._record(settings, kept)

    def end_turn(self) -> None:
        """Take back what an earlier run's flags loosened."""
        if self._for_this_turn:
            self._record(*self._after_this_turn())
            self._for_this_turn.clear()

    def _after_this_turn(self) -> tuple[Settings, KeptModes]:
        """Return the settings and kept modes as they will be once an earlier run's flags have ended."""
        kept = self.kept
        ending = self._for_this_turn
        settings = replace(self._journal.state.settings, **{name: getattr(kept, name) for name in ending})
        return settings, replace(kept, flagged=tuple(name for name in kept.flagged if name not in ending))

    def copy(self, other: "Modes") -> None:
        """Take all the settings of the session that this one is a fork of."""
        self._record(*other._after_this_turn())

    def follow_config(self, defaults: Settings) -> None:
        """Apply config that has become stricter, or has been mended or trusted, unless the user has said otherwise."""
        kept = self.kept
        names = [name for name in MODES if name not in (*kept.chosen, *kept.flagged)]
        self._tighten(names, defaults, _kept_by(defaults))

    def mark_provisional(self) -> None:
        """Note that the settings are provisional, since config cannot be read."""
        self._record(self._journal.state.settings, replace(self.kept, provisional=True))

    def replace_provisional(self, defaults: Settings, *, flags: Container[str]) -> None:
        """Replace provisional settings, now that config can be read. What a flag or the user has set stays."""
        settings = self._journal.state.settings
        provisional = Settings()
        for name in _OTHER_GUARDS:
            if name not in flags and getattr(settings, name) == getattr(provisional, name):
                settings = replace(settings, **{name: getattr(defaults, name)})
        self._record(settings, replace(self.kept, provisional=False))

    def inherit(self, other: "Modes") -> None:
        """Be at least as strict as the session from which this one was started."""
        self._tighten(MODES, *other._after_this_turn())

    def _tighten(self, names: Iterable[str], least_now: Settings, least_kept: KeptModes) -> None:
        """Make those modes at least that strict, both for now and as they are kept."""
        settings = self._journal.state.settings
        kept = self.kept
        for name in names:
            now = _stricter(name, getattr(settings, name), getattr(least_now, name))
            lasting = _stricter(name, getattr(kept, name), getattr(least_kept, name))
            still_flagged = name in kept.flagged and now == getattr(settings, name)
            settings = replace(settings, **{name: now})
            kept = _with_mode(kept, name, lasting, chosen=name in kept.chosen, flagged=still_flagged or now != lasting)
        self._record(settings, kept)

    def _record(self, settings: Settings, kept: KeptModes) -> None:
        state = self._journal.state
        if (settings, kept) == (state.settings, self.kept):
            return
        before = asdict(state.settings)
        changed = tuple(name for name, value in asdict(settings).items() if value != before[name])
        self._journal.append(e.SettingsChanged(settings, kept, changed if state.kept_modes else ()))


def _ended_notice(name: str, before: Any, lasting: Any, *, after_this_turn: bool) -> str:
    when = "Once its unfinished turn is over" if after_this_turn else "Now"
    if name == "sandbox":
        fact = f"This session last ran without the sandbox. {when} the sandbox is on"
        return f"{fact}: --no-sandbox turns it off for one run, and /sandbox off for the session."
    fact = f"This session last ran in {before} mode. {when} it is in {lasting} mode, and asks again"
    return f"{fact}: --approvals {before} holds for one run, and /approvals {before} for the session."


def _still_holds_notice(name: str, value: Any, default: Any) -> str:
    if name == "sandbox":
        return "The sandbox is off, as you chose in this session. /sandbox on changes that."
    return f"Approvals are {value}, as you chose in this session. /approvals {default} changes that."
