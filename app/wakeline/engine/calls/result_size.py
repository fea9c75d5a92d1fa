"""How long a result may be."""

from wakeline.core import events as e
from wakeline.core.state import State

_LARGEST_RESULT = 50_000


def result_room(state: State) -> int:
    """In characters: about a fifth of the window, and twice that for all the results of one reply."""
    if not state.prepared:
        return _LARGEST_RESULT // 4
    reply = state.turn.reply.event if state.turn and state.turn.reply else None
    calls = len(reply.calls) if isinstance(reply, e.ModelReplied) else 1
    return max(min(state.prepared.profile.window * 3 // 2 // max(calls, 2), _LARGEST_RESULT), 300)
