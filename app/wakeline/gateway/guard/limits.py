"""How large a request may be, and how many may be open."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.datastructures import Headers
from starlette.types import Message, Receive

from wakeline.core.text import size
from wakeline.gateway.http import PREFIX, RefusalError
from wakeline.host.handle.bundles import Bundles
from wakeline.host.session.attachments import largest_bytes

MOST_OPEN = {"streams": 256, "requests": 64}
LARGEST_BODY_BYTES = 256_000
_FORM_BYTES = 10_000  # A form takes this much besides its file.


class Limits:
    def __init__(self) -> None:
        self._largest_uploads = {
            f"{PREFIX}/attachments/upload": largest_bytes() + _FORM_BYTES,
            f"{PREFIX}/bundles/upload": Bundles.LARGEST_BYTES + _FORM_BYTES,
        }
        self._open: Counter[str] = Counter()

    def limit_body(self, path: str, headers: Headers, receive: Receive) -> Receive:
        """Wrap `receive` so that it refuses a body that is too large, whatever length the request has stated."""
        most_bytes = self._largest_uploads.get(path, LARGEST_BODY_BYTES)
        too_large = RefusalError(413, f"The request is over the limit of {size(most_bytes)}.")
        if int(headers.get("content-length", 0)) > most_bytes:
            raise too_large
        received_bytes = 0

        async def receive_and_count() -> Message:
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            if received_bytes > most_bytes:
                raise too_large
            return message

        return receive_and_count

    @contextmanager
    def counting(self, path: str) -> Iterator[None]:
        """Count a request as open during the block, or refuse it if too many are."""
        kind = "streams" if path.endswith("/stream") else "requests"
        if self._open[kind] >= MOST_OPEN[kind]:
            raise RefusalError(
                429, f"The gateway already has {MOST_OPEN[kind]} {kind} open, its limit.", retry_after="1"
            )
        self._open[kind] += 1
        try:
            yield
        finally:
            self._open[kind] -= 1
