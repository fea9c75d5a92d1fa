"""Setting aside part of the day's money for a request that is under way, so that no other process spends it too."""

import fcntl
import os
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from wakeline.config.disk.private_files import is_file_locked, locked, make_private_folder
from wakeline.core.errors import StorageError
from wakeline.ledger.spending import Spending

_MILLIONTHS = 1_000_000


@dataclass(frozen=True, slots=True)
class Reservation:
    """It lasts until it is released, or its process ends. Its amount is in the name of a file that it keeps locked."""

    spent_usd: float  # What the day had cost when it was made.
    file: IO[bytes]

    def release(self) -> None:
        self.file.close()


def reserve(spending: Spending, *, wanted_usd: float, cap_usd: float) -> Reservation | None:
    """Set aside what is wanted, or all that is left of the cap. Return None if other requests must end first."""
    folder = spending.folder / "reserved"
    try:
        make_private_folder(folder)
        with locked(spending.folder / "reserved.lock"):
            # A request is recorded before it is released, so in this order each is counted at least once.
            reserved_usd = _reserved_usd(folder)
            spent_usd = spending.today_usd()
            left_usd = max(cap_usd - spent_usd, 0)
            if reserved_usd and reserved_usd + wanted_usd > left_usd:
                return None
            millionths = int(min(wanted_usd, left_usd) * _MILLIONTHS) + 1
            file = (folder / f"{millionths}-{os.urandom(8).hex()}").open("wb")
            fcntl.flock(file, fcntl.LOCK_EX)
            return Reservation(spent_usd, file)
    except OSError as error:
        raise StorageError(f"The day's cap cannot be kept, as {error.filename}: {error.strerror}.") from error


def _reserved_usd(folder: Path) -> float:
    """Add up the reservations that are held, and clear away those that are not."""
    millionths = 0
    for file in folder.glob("[0-9]*-*"):
        if is_file_locked(file):
            millionths += int(file.name.partition("-")[0])
        else:
            file.unlink(missing_ok=True)
    return millionths / _MILLIONTHS
