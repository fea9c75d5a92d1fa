"""How long a result may be."""

from wakeline.core import events as e
from wakeline.core.state import State

_MOST_CHARACTERS = 50_000
_FEWEST_CHARACTERS = 300


def result_room(state: State) -> int:
    """Return how many characters one result may take.

    That is about a fifth of the window, and all the results of one reply together get twice as much.
    """
    if not state.prepared:
        return _MOST_CHARACTERS // 4
    reply = state.turn.reply.event if state.turn and state.turn.reply else None
    call_count = len(reply.calls) if isinstance(reply, e.ModelReplied) else 1
    room_for_all = state.prepared.profile.window * 3 // 2
    share = room_for_all // max(call_count, 2)
    return max(min(share, _MOST_CHARACTERS), _FEWEST_CHARACTERS)
