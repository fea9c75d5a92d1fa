"""What one browser has been sent of a session, so that it gets only what has changed since."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from wakeline.core.text import for_terminal
from wakeline.core.values import Json
from wakeline.gateway.browser.page_data import ITEMS_AT_ONCE, item_data, settled_length, state_data
from wakeline.gateway.event_stream import format_event
from wakeline.gateway.sessions.hub import Hub
from wakeline.gateway.sessions.mirror import Mirror
from wakeline.host.display.items import Reply


@dataclass(frozen=True, slots=True, kw_only=True)
class _SentReply:
    """How much of a reply that is still arriving has been sent."""

    index: int
    settled_length: int
    text_length: int
    reasoning_length: int


class Viewer:
    def __init__(self, hub: Hub, mirror: Mirror) -> None:
        self.version = mirror.version
        self._hub = hub
        self._mirror = mirror
        self._chat_epoch: int | None = None
        self._had_live_calls = False
        self._sent_reply: _SentReply | None = None
        self._state: Json = {}
        self._announcement_count = hub.backlog.count

    def take_events(self) -> Iterator[str]:
        """Yield the server-sent events that bring the browser up to date."""
        yield from self._chat_events()
        yield from self._notice_events()
        state = state_data(self._mirror, self._hub.host.view(self._mirror.id))
        if state != self._state:
            self._state = state
            yield format_event("state", state, cursor=state["seq"])

    def _chat_events(self) -> Iterator[str]:
        chat = self._mirror.chat
        liveness = self._hub.liveness(self._mirror)
        is_afresh = chat.epoch != self._chat_epoch or liveness.has_live_calls != self._had_live_calls
        indexes: Iterable[int]
        if is_afresh:
            indexes = range(max(len(chat.items) - ITEMS_AT_ONCE, 0), len(chat.items))
        else:
            indexes = sorted(chat.changed_since(self.version))
        self.version = self._mirror.version
        self._chat_epoch = chat.epoch
        self._had_live_calls = liveness.has_live_calls

        whole_items = []
        for index in indexes:
            item = chat.items[index]
            if isinstance(item, Reply) and item.stage == "streaming":
                delta = self._take_delta(index, item)
                if delta and not is_afresh:
                    yield format_event("delta", delta)
                    continue
            whole_items.append(item_data(item, index, liveness))
        if whole_items or is_afresh:
            yield format_event("chat", {"afresh": is_afresh, "items": whole_items})

    def _take_delta(self, index: int, reply: Reply) -> Json | None:
        """Count the reply as sent. Return what it has gained, or None if it has to be drawn whole."""
        before = self._sent_reply
        settled = settled_length(reply)
        self._sent_reply = _SentReply(
            index=index, settled_length=settled, text_length=len(reply.text), reasoning_length=len(reply.reasoning)
        )
        if not before or before.index != index or before.settled_length != settled:
            return None
        return {
            "index": index,
            "text": for_terminal(reply.text[before.text_length :]),
            "reasoning": for_terminal(reply.reasoning[before.reasoning_length :]),
        }

    def _notice_events(self) -> Iterator[str]:
        backlog = self._hub.backlog
        announcements = backlog.take(self._mirror.id, self._hub.front_end, since=self._announcement_count)
        self._announcement_count = backlog.count
        for announcement in announcements:
            yield format_event("notice", {"text": for_terminal(announcement.text), "level": announcement.level})
