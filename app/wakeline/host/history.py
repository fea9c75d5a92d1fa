"""What the user has typed, kept from one run to the next."""

import json
import logging
import re
from contextlib import suppress
from pathlib import Path

from wakeline.config.files import locked, write_private
from wakeline.core.secrets import Secrets

log = logging.getLogger(__name__)

_MOST_ENTRIES = 500
_GIVES_A_KEY = re.compile(r"\s*/mcp\s+add\s.*--(?:header|env)", re.DOTALL)
_LONGEST_ENTRY = 20_000


def holds_a_secret(text: str, secrets: Secrets) -> bool:
    """Such text is not kept at all: recalled with a marker in it, it would mean something else."""
    return secrets.mask(text) != text or bool(_GIVES_A_KEY.match(text))


class PromptHistory:
    def __init__(self, folder: Path | None) -> None:
        """With no folder nothing is kept."""
        self._path = folder / "history.json" if folder else None

    def read(self) -> list[str]:
        with suppress(OSError, ValueError, TypeError):
            if self._path:
                return [text for text in json.loads(self._path.read_bytes()) if isinstance(text, str)]
        return []

    def add(self, text: str, secrets: Secrets) -> None:
        if not self._path or len(text) > _LONGEST_ENTRY or holds_a_secret(text, secrets):
            return
        try:
            with locked(self._path.with_suffix(".lock")):
                entries = [*(entry for entry in self.read() if entry != text), text]
                write_private(self._path, json.dumps(entries[-_MOST_ENTRIES:]).encode())
        except OSError as error:
            log.warning("The prompt history was not saved: %s", error)
