"""Tracebacks go to a file beside the sessions, never to the screen."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from wakeline.config.config import load_config

LOG = "wakeline.log"


class _MaskedFile(logging.Handler):
    def __init__(self, folder: Path | None) -> None:
        super().__init__(logging.WARNING)
        self._folder = folder
        self.setFormatter(logging.Formatter("%(asctime)s %(process)d %(name)s: %(message)s"))

    def emit(self, record: logging.LogRecord) -> None:
        if self._folder:
            with suppress(OSError), (self._folder / LOG).open("a", encoding="utf-8", errors="replace") as file:
                file.write(load_config().secrets().mask(self.format(record)) + "\n")


def log_to(folder: Path | None) -> Callable[[], None]:
    """Gives the function that stops it."""
    handler = _MaskedFile(folder)
    logging.getLogger().addHandler(handler)
    return lambda: logging.getLogger().removeHandler(handler)
