"""Gateways: the one that the user has named, if any, and the tokens of our own."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from wakeline.config import environment
from wakeline.config.models.addresses import same_address
from wakeline.config.schema.defaults import DEFAULT_PORT
from wakeline.config.variable_names import IRREGULAR_NAMES, full_names


@dataclass(frozen=True, slots=True)
class Gateway:
    url: str
    token: str | None = field(default=None, repr=False)

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    @property
    def how_to_authenticate(self) -> str:
        if self.token:
            return "Check --gateway-token, or WAKELINE_GATEWAY_TOKEN."
        return (
            "It was sent no token. Give --gateway-token, or set WAKELINE_GATEWAY_URL to its address: "
            "WAKELINE_GATEWAY_TOKEN goes only there."
        )

    def address(self, route: str) -> str:
        without_fingerprint = self.url.partition("#")[0]
        return f"{without_fingerprint.rstrip('/')}/api/gateway/{route}"


def _url_from_environment() -> str | None:
    for name in full_names("GATEWAY_URL"):
        url = os.environ.get(name, "").strip()
        if name in IRREGULAR_NAMES["GATEWAY_URL"]:  # These may hold a list, of which the first counts.
            url = url.partition(",")[0].strip()
        if url:
            return url if "://" in url else f"http://{url}"
    return None


def given_gateway(url: str | None, token: str | None) -> Gateway | None:
    """Return the gateway that the flags name, or else the one that the environment names.

    A token in the environment belongs to the address there, or with no such address to our own gateway.
    """
    environment_url = _url_from_environment()
    url = url or environment_url
    if not url:
        return None
    if not token and same_address(url, environment_url or _own_url(DEFAULT_PORT)):
        token = next(iter(given_tokens()), None)
    return Gateway(url, token)


def address_file(port: int) -> Path:
    """Return the file where a running gateway of ours notes its address, for clients on this machine."""
    return environment.home() / f"gateway-{port}.url"


def _own_url(port: int) -> str:
    with suppress(OSError, ValueError):
        if url := address_file(port).read_text(encoding="utf-8").strip():
            return url
    return f"http://127.0.0.1:{port}"


def own_gateway(port: int, token: str | None) -> Gateway:
    """Return the gateway on this machine. No other is sent the token that it made."""
    return Gateway(_own_url(port), token or next(iter(known_tokens()), None))


def given_tokens() -> list[str]:
    """Return the gateway tokens in the environment, each once."""
    tokens = []
    for name in full_names("GATEWAY_TOKEN"):
        value = os.environ.get(name, "")
        tokens += value.split(",") if name.endswith("TOKENS") else [value]
    return list(dict.fromkeys(token.strip() for token in tokens if token.strip()))


def _stored_token() -> str:
    with suppress(OSError, ValueError):
        return (environment.home() / "gateway-token").read_text(encoding="utf-8-sig").strip()
    return ""


def known_tokens() -> list[str]:
    """Return the tokens in the environment, and then the one that our own gateway made."""
    tokens = given_tokens()
    if stored := _stored_token():
        tokens.append(stored)
    return tokens
