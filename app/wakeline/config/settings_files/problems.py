"""What could not be read of the settings, and which field that leaves in doubt."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Problem:
    """Something in the settings that could not be read."""

    place: tuple[str | int, ...]  # the names that lead to the field that was meant, or none for a whole file
    text: str

    def touches(self, *place: str) -> bool:
        """Tell whether this concerns that field, a part of it, or something that holds it."""
        return all(mine == theirs for mine, theirs in zip(self.place, place, strict=False))
