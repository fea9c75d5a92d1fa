"""What the user has seen and agreed to while reviewing. It lasts for as long as the session is open."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Most sessions commit nothing, and are spared the import.
    from wakeline.engine.changes.commit.proposal import Proposal


@dataclass(slots=True)
class ReviewMarks:
    seen: set[str] = field(default_factory=set)  # The keys of changed files. A file that changes again gets another.
    allowed_hooks: set[tuple[Path, float]] = field(default_factory=set)  # Each is with the time of its last change.
    proposal: "Proposal | None" = None  # The commit that a screen shows.
