"""A chat that remembers when each of its items changed, so that a stream can send only those."""

from collections.abc import Iterator

from wakeline.core import events as e
from wakeline.core.live import Update
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Item


class VersionedChat:
    def __init__(self, records: list[e.Record]) -> None:
        self.epoch = 0  # It grows whenever the items are numbered afresh, which makes earlier indexes meaningless.
        self.rebuild(records)

    @property
    def items(self) -> list[Item]:
        return self._chat.items

    def rebuild(self, records: list[e.Record]) -> None:
        self._chat = Chat(records)
        self._renumber()

    def _renumber(self) -> None:
        self.epoch += 1
        self._indexes: dict[Item, int] = {item: index for index, item in enumerate(self.items)}
        self._changed_at: dict[int, int] = {}  # The version at which each index last changed, with the latest last.

    def apply(self, update: Update, version: int) -> None:
        changed = self._chat.apply(update)
        if isinstance(update, e.Record) and isinstance(update.event, e.ConversationCleared):
            self._renumber()
            return
        if changed and changed in self._indexes:
            self._mark_changed(self._indexes[changed], version)
        for index in range(self._chat.first_new, len(self.items)):
            self._indexes[self.items[index]] = index
            self._mark_changed(index, version)

    def _mark_changed(self, index: int, version: int) -> None:
        self._changed_at.pop(index, None)
        self._changed_at[index] = version

    def changed_since(self, version: int) -> Iterator[int]:
        """Yield the index of each item that has changed since that version."""
        for index, changed_at in reversed(self._changed_at.items()):
            if changed_at <= version:
                return
            yield index
