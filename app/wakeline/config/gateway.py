"""The gateway that the user has named, if any."""

import os
from dataclasses import dataclass, field

from wakeline.config import environment


@dataclass(frozen=True, slots=True)
class Gateway:
    url: str
    token: str | None = field(default=None, repr=False)

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    def address(self, route: str) -> str:
        return f"{self.url.rstrip('/')}/api/gateway/{route}"


def _first(*names: str) -> str | None:
    return next(filter(None, (os.environ.get(name, "").split(",")[0].strip() for name in names)), None)


def given_gateway(url: str | None, token: str | None) -> Gateway | None:
    """From the flags, or else the environment."""
    url = url or environment.variable("GATEWAY_URL") or _first("ABSTRACTFLOW_GATEWAY_URL", "ABSTRACTGATEWAY_URL")
    theirs = "ABSTRACTGATEWAY_AUTH_TOKEN", "ABSTRACTFLOW_GATEWAY_AUTH_TOKEN", "ABSTRACTGATEWAY_AUTH_TOKENS"
    return Gateway(url, token or environment.variable("GATEWAY_TOKEN") or _first(*theirs)) if url else None
