"""Collecting output in bounded memory, and masking it as a whole, so that no cut leaves half of a secret."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from wakeline.core.secrets import Secrets
from wakeline.core.text import size
from wakeline.tools.execution.terminal_text import without_terminal_codes

MOST_KEPT_BYTES = 10_000_000
_MARGIN_BYTES = 8000  # This much is kept past each cut until secrets are masked. No secret is longer.
_HEAD_BYTES = MOST_KEPT_BYTES // 3 + _MARGIN_BYTES
_TAIL_BYTES = MOST_KEPT_BYTES * 2 // 3 + _MARGIN_BYTES  # The end gets more, since failures are reported there.
_SHORTEST_HELD_START = 4  # characters of a secret


@dataclass(frozen=True, slots=True)
class Printed:
    """Output that is plain and masked."""

    text: str
    total_bytes: int  # how much was printed
    is_whole: bool = True  # Otherwise the text has only the start and the end.


class Capture:
    """Holds output up to MOST_KEPT_BYTES, and past that its start and its end."""

    def __init__(
        self, secrets: Secrets, earlier: bytes = b"", to_text: Callable[[str], str] = without_terminal_codes
    ) -> None:
        """`earlier` is what came just before, and has been reported already. `to_text` makes output plain."""
        self.total_bytes = 0
        self._secrets = secrets
        self._earlier = earlier
        self._to_text = to_text
        self._head = bytearray()
        self._tail = bytearray()

    def add(self, data: bytes) -> None:
        self.total_bytes += len(data)
        space = _HEAD_BYTES - len(self._head)
        self._head += data[:space]
        self._tail += data[space:]
        del self._tail[:-_TAIL_BYTES]

    def copy(self) -> Self:
        """Return one that stays as it is now, for a thread to read."""
        copy = type(self)(self._secrets, self._earlier, self._to_text)
        copy.total_bytes = self.total_bytes
        copy._head = self._head.copy()
        copy._tail = self._tail.copy()
        return copy

    def continuation(self) -> Self:
        """Return an empty capture for what comes next, which knows the line and any secret that this one ends in."""
        return type(self)(self._secrets, self._last_bytes(_MARGIN_BYTES), self._to_text)

    def printed(self, *, goes_on: bool = False) -> Printed:
        """Return the output. If more may follow, what could be the start of a secret is left for the continuation."""
        if not self.total_bytes:
            return Printed("", 0)
        is_whole = self.total_bytes == len(self._head) + len(self._tail)
        if is_whole:
            text = self._readable(self._earlier + self._head + self._tail)
        else:
            lost = size(self.total_bytes - MOST_KEPT_BYTES)
            start = self._without_last_margin(self._earlier + self._head)
            text = f"{start}\n[… {lost} was not kept …]\n{self._without_first_margin(self._tail)}"
        text = self._without_earlier(text)
        if goes_on:
            text = self._without_start_of_a_secret(text)
        return Printed(text.strip("\n"), self.total_bytes, is_whole)

    def end(self, characters: int) -> str:
        """Return about that much of the end of the output. A thread may call this while more is added."""
        data = self._last_bytes(characters + _MARGIN_BYTES)
        is_all = len(data) < characters + _MARGIN_BYTES
        text = self._readable(data) if is_all else self._without_first_margin(data)
        return text[-characters:]

    def _last_bytes(self, count: int) -> bytes:
        return (self._earlier + self._head[-count:] + self._tail[-count:])[-count:]

    def _readable(self, data: bytes | bytearray) -> str:
        return self._secrets.mask_output(self._to_text(data.decode(errors="replace")))

    def _without_last_margin(self, data: bytes | bytearray) -> str:
        # Masking shortens the text, so a margin is measured after it.
        text = self._readable(data)
        margin = self._readable(data[-_MARGIN_BYTES:])
        return text[: max(len(text) - len(margin), 0)]

    def _without_first_margin(self, data: bytes | bytearray) -> str:
        margin = self._readable(data[:_MARGIN_BYTES])
        return self._readable(data)[len(margin) :]

    def _without_earlier(self, text: str) -> str:
        """Drop the lines that have been reported. One that was unfinished then, such as a prompt, is given again."""
        reported = os.path.commonprefix([self._readable(self._earlier), text])  # noqa: RUF071
        if "\n" in reported or len(self._earlier) < _MARGIN_BYTES:
            return text[reported.rfind("\n") + 1 :]
        return text[len(reported) :]  # This line began before the margin, and so maybe within a secret.

    def _without_start_of_a_secret(self, text: str) -> str:
        for secret in self._secrets.known():
            for length in range(len(secret) - 1, _SHORTEST_HELD_START - 1, -1):
                if text.endswith(secret[:length]):
                    return text[:-length]
        return text
