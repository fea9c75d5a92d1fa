"""The slash commands as a menu lists them: what applies now, and then all of them by subject."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from wakeline.core.state import State
from wakeline.host.slash.command import Command

APP_GROUP = "The app"
_FULL_SHARE = 0.7  # of the context window


class MenuEntry(NamedTuple):
    command: str  # as it would be typed
    help: str
    needs_an_argument: bool = False


def menu_of(groups: Mapping[str, Sequence[Command]], state: State, *, is_working: bool) -> dict[str, list[MenuEntry]]:
    """Return each group's entries under its title, leaving out a group that has none."""
    menu = {"Now": list(_timely(state, is_working=is_working))}
    for title, commands in groups.items():
        menu[title] = [MenuEntry(f"/{command.name}", command.help, command.usage[:1].isupper()) for command in commands]
    return {title: entries for title, entries in menu.items() if entries}


def _timely(state: State, *, is_working: bool) -> Iterator[MenuEntry]:
    """Yield what the user is likely to want now. Enter runs the first, so that one never loses anything."""
    turn = state.turn
    if not state.settings.model:
        yield MenuEntry("/setup", "No model is chosen yet: find one and test it")
    if is_working:
        yield MenuEntry("/pause", "Stop after the current step")
        yield MenuEntry("/conclude", "Have the agent answer now, with no more tools")
    elif turn and turn.unfinished and not state.pending:
        yield MenuEntry("/resume", "Carry on the unfinished turn")
    if turn and turn.files_changed:
        yield MenuEntry("/diff", "Review what the agent changed")
    if state.jobs:
        yield MenuEntry("/jobs", "Show the commands in the background")
    if turn and not is_working:
        yield from _after_a_turn(state)
    if state.usage.input_tokens:
        yield MenuEntry("/logs provider", "Inspect the latest model call")
    if not turn:
        yield MenuEntry("/sessions", "Open an earlier session")
        yield MenuEntry("/model", "Switch the model")


def _after_a_turn(state: State) -> Iterator[MenuEntry]:
    assert state.turn
    if state.turn.response:
        yield MenuEntry("/copy", "Copy the last answer")
    if state.turn.files_changed and not state.pending:
        yield MenuEntry("/commit", "Commit this session's changes, and nothing else")
    yield MenuEntry("/rewind", "Take back the last turn, or any step")
    if state.context_share >= _FULL_SHARE:
        yield MenuEntry(
            "/compact", f"The context is {state.context_share:.0%} full: summarise the earlier conversation"
        )
