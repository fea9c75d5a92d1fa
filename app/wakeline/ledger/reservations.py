"""Setting aside part of the day's money for a request that is under way, so that no other process spends it too."""

import fcntl
import os
import re
import weakref
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import IO

from wakeline.config.disk.private_files import is_file_locked, locked, make_private_folder
from wakeline.core.errors import StorageError
from wakeline.ledger.spending import Spending

# A reservation is a file that its process keeps locked. Its name has the day, the most that the request can cost, and
# what its input costs.
_NAME = re.compile(r"(?P<day>[\d-]+)_(?P<most>\d+\.\d+)_(?P<input>\d+\.\d+)_\w+")


class Reservation:
    def __init__(self, path: Path, spent_usd: float) -> None:
        self.spent_usd = spent_usd  # What the day had cost when it was made.
        file = path.open("wb")
        fcntl.flock(file, fcntl.LOCK_EX)
        self.release = weakref.finalize(self, _remove, path, file)  # Whoever asked for it may have been cancelled.


def _remove(path: Path, file: IO[bytes]) -> None:
    with file, suppress(OSError):
        path.unlink()


def reserve(spending: Spending, *, wanted_usd: float, input_usd: float, cap_usd: float) -> Reservation | None:
    """Set aside what is wanted, or all that is left of the cap. Return None if other requests must end first."""
    folder = spending.folder / "reserved"
    try:
        make_private_folder(folder)
        with locked(spending.folder / "reserved.lock"):
            # A request is recorded before it is released, so in this order each is counted at least once.
            reserved_usd, lost_usd = _reserved_and_lost_usd(folder)
            spent_usd = spending.today_usd() + lost_usd
            left_usd = max(cap_usd - spent_usd, 0)
            if reserved_usd and reserved_usd + wanted_usd > left_usd:
                return None
            name = f"{date.today()}_{min(wanted_usd, left_usd):.9f}_{input_usd:.9f}_{os.urandom(8).hex()}"
            return Reservation(folder / name, spent_usd)
    except OSError as error:
        raise StorageError(f"The day's cap cannot be kept, as {error.filename}: {error.strerror}.") from error


def _reserved_and_lost_usd(folder: Path) -> tuple[float, float]:
    """Add up the reservations that are held, and the input of today's requests whose process was killed."""
    reserved_usd = 0.0
    lost_usd = 0.0
    for file in folder.iterdir():
        name = _NAME.fullmatch(file.name)
        if not name:
            continue
        if is_file_locked(file):
            reserved_usd += float(name["most"])
        elif name["day"] != str(date.today()):
            file.unlink(missing_ok=True)
        elif file.exists():  # Otherwise it has just been released.
            lost_usd += float(name["input"])
    return reserved_usd, lost_usd
