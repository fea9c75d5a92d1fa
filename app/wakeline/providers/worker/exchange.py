"""What is known of a job's request and response while it is under way."""

from dataclasses import dataclass

import httpx

from wakeline.providers.protocol import OnNews

# A local model may read a long prompt for many minutes before its first word.
TIMEOUT = httpx.Timeout(1800, connect=15)


@dataclass
class Exchange:
    """One job's dealings with the provider."""

    on_news: OnNews
    url: str = ""
    sent: bytes = b""
    response: httpx.Response | None = None

    async def close(self) -> None:
        """Hang up, which is what makes a server stop generating."""
        if self.response:
            await self.response.aclose()
