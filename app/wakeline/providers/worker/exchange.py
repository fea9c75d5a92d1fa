"""What is known of a job's request and response while it is under way."""

from collections.abc import Callable
from dataclasses import dataclass

import httpx

# A local model may read a long prompt for many minutes before its first word.
TIMEOUT = httpx.Timeout(1800, connect=15)


@dataclass
class Exchange:
    """One job's dealings with the provider."""

    tell: Callable[[object], None]
    url: str = ""
    sent: bytes = b""
    response: httpx.Response | None = None

    async def close(self) -> None:
        """Hanging up is what makes a server stop generating."""
        if self.response:
            await self.response.aclose()
