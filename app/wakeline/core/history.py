"""An immutable list of records that grows in constant time, so that folding a ledger is linear in its length."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

from wakeline.core.events import Record


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class History:
    last: Record | None = None
    before: "History | None" = None

    @classmethod
    def of(cls, records: Iterable[Record]) -> "History":
        return reduce(History.add, records, cls())

    def add(self, record: Record) -> "History":
        return History(record, self)

    def since(self, earlier: "History") -> list[Record] | None:
        """Return the records added since an earlier history, or None if this one did not grow from it."""
        added = []
        link = self
        while link is not earlier and link.last and link.before:
            added.append(link.last)
            link = link.before
        return added[::-1] if link is earlier else None

    def __reversed__(self) -> Iterator[Record]:
        link: History | None = self
        while link and link.last:
            yield link.last
            link = link.before

    def __iter__(self) -> Iterator[Record]:
        return reversed(list(reversed(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, History) and list(self) == list(other)
