"""Gateways: the one that the user has named, if any, and the tokens of our own."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from wakeline.config import environment
from wakeline.config.addresses import same_address

DEFAULT_PORT = 4477
TOKEN_VARIABLES = (
    *("WAKELINE_GATEWAY_TOKEN", "ABSTRACTCODE_GATEWAY_TOKEN", "ABSTRACT_GATEWAY_TOKEN"),
    *("ABSTRACTGATEWAY_AUTH_TOKEN", "ABSTRACTFLOW_GATEWAY_AUTH_TOKEN", "ABSTRACTGATEWAY_AUTH_TOKENS"),
)


@dataclass(frozen=True, slots=True)
class Gateway:
    url: str
    token: str | None = field(default=None, repr=False)

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    @property
    def how_to_get_in(self) -> str:
        if self.token:
            return "Check --gateway-token, or WAKELINE_GATEWAY_TOKEN."
        return (
            "It was sent no token. Give --gateway-token, or set WAKELINE_GATEWAY_URL to its address: "
            "WAKELINE_GATEWAY_TOKEN goes only there."
        )

    def address(self, route: str) -> str:
        without_fingerprint = self.url.partition("#")[0]
        return f"{without_fingerprint.rstrip('/')}/api/gateway/{route}"


def _first(*names: str) -> str | None:
    return next(filter(None, (os.environ.get(name, "").split(",")[0].strip() for name in names)), None)


def given_gateway(url: str | None, token: str | None) -> Gateway | None:
    """Give the gateway that the flags name, or else the environment.

    A token in the environment belongs to the address there, or with no such address to our own gateway.
    """
    from_environment = environment.variable("GATEWAY_URL") or _first("ABSTRACTFLOW_GATEWAY_URL", "ABSTRACTGATEWAY_URL")
    if from_environment and "://" not in from_environment:
        from_environment = f"http://{from_environment}"
    if not (url := url or from_environment):
        return None
    if not token and same_address(url, from_environment or _own_url(DEFAULT_PORT)):
        token = next(iter(given_tokens()), None)
    return Gateway(url, token)


def address_file(port: int) -> Path:
    """Give the file where a running gateway of ours notes its address, for clients on this machine."""
    return environment.home() / f"gateway-{port}.url"


def _own_url(port: int) -> str:
    with suppress(OSError, ValueError):
        if noted := address_file(port).read_text(encoding="utf-8").strip():
            return noted
    return f"http://127.0.0.1:{port}"


def own_gateway(port: int, token: str | None) -> Gateway:
    """The one on this machine, which alone is sent the token that it made."""
    return Gateway(_own_url(port), token or next(iter(known_tokens()), None))


def given_tokens() -> list[str]:
    texts = {name: os.environ.get(name, "") for name in TOKEN_VARIABLES}
    tokens = (each for name, text in texts.items() for each in (text.split(",") if name.endswith("S") else [text]))
    return list(dict.fromkeys(filter(None, map(str.strip, tokens))))


def _kept_token() -> str:
    with suppress(OSError, ValueError):
        return (environment.home() / "gateway-token").read_text(encoding="utf-8-sig").strip()
    return ""


def known_tokens() -> list[str]:
    return [*given_tokens(), *filter(None, [_kept_token()])]
