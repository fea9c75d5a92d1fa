"""What a right click offers. A widget that has something to offer has a `menu_at`, and so may those around it."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

from textual.geometry import Offset


class MenuItem(NamedTuple):
    label: str
    act: Callable[[], object]  # It is called once the menu has closed.
    key: str = ""  # The name of a key that does the same.


@runtime_checkable
class HasMenu(Protocol):
    def menu_at(self, place: Offset) -> list[MenuItem]:
        """Return what can be done with whatever is at that place on the screen."""
