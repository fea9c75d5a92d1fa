"""A command's output: its start and its end, in bounded memory."""

import re

from wakeline.core.secrets import Secrets
from wakeline.core.text import size

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[()][0-9A-Z]|[=>78])")
_MARGIN = 8000  # kept past each cut until secrets are masked, so that no cut leaves half of one


def plain(text: str) -> str:
    """As a terminal would leave it: without colours, and a progress bar only in its last state."""
    lines = _ESCAPES.sub("", text).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


class Capture:
    def __init__(self, room: int, secrets: Secrets) -> None:
        self._head_size, self._tail_size = room // 3, room - room // 3  # failures are reported at the end
        self._secrets = secrets
        self._head = bytearray()
        self._tail = bytearray()
        self._total = 0

    def add(self, data: bytes) -> None:
        self._total += len(data)
        space = self._head_size + _MARGIN - len(self._head)
        self._head += data[:space]
        self._tail += data[space:]
        del self._tail[: -(self._tail_size + _MARGIN)]

    def _readable(self, data: bytearray) -> str:
        return self._secrets.mask(plain(data.decode(errors="replace")))

    def text(self) -> str:
        if self._total == len(self._head) + len(self._tail):
            head = tail = self._readable(self._head + self._tail)
            if len(head) <= self._head_size + self._tail_size:
                return head.strip("\n")
        else:  # Masking shortens the text, so the margins are measured after it.
            head, tail = self._readable(self._head), self._readable(self._tail)
            head = head[: max(len(head) - len(self._readable(self._head[-_MARGIN:])), 0)]
            tail = tail[len(self._readable(self._tail[:_MARGIN])) :]
        head, tail = head[: self._head_size], tail[-self._tail_size :]
        left_out = size(self._total - len(head.encode()) - len(tail.encode()))
        advice = "To see it, send the output to a file and search that, or filter it with grep, head or tail"
        return f"{head}\n[… {left_out} left out, of {self._total:,} bytes. {advice}. …]\n{tail}".strip("\n")
