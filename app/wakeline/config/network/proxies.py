"""Which proxy the environment names for an address.

Programs differ in what they accept in these variables, and people set them to suit all the programs that they use.
So this reads every form that curl, wget, requests or Go reads, and like them skips an entry of NO_PROXY that makes no
sense. The environment itself is never changed, since the user's commands inherit it.
"""

import os
import re
from dataclasses import dataclass, field
from ipaddress import ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies

import httpx

from wakeline.config.network.allowed_hosts import as_address
from wakeline.core.errors import UsageError

_HIGHEST_PORT = 65535
_SCHEMES = ("http", "https", "socks5", "socks5h")
_WITH_PORT = re.compile(r"(?P<host>\[.*\]|[^:]*):(?P<port>[0-9]+)")


@dataclass(frozen=True, slots=True)
class Proxy:
    url: str = field(repr=False)  # It may hold a password.
    variable: str


def proxy_for(url: str) -> Proxy | None:
    """Return the proxy for this address, or None to go directly. Raise UsageError if it cannot be used."""
    target = urlsplit(url)
    settings = getproxies()
    scheme = target.scheme if settings.get(target.scheme, "").strip() else "all"
    value = settings.get(scheme, "").strip()
    host = (target.hostname or "").rstrip(".")
    if not value or _is_this_machine(host):  # A proxy elsewhere could not reach this machine.
        return None

    port = target.port or (443 if target.scheme == "https" else 80)
    exemptions = re.findall(r"[^\s,;]+", settings.get("no", "").lower())
    if any(_exempts(entry, host, port) for entry in exemptions):
        return None

    spellings = (f"{scheme}_proxy", f"{scheme.upper()}_PROXY")
    variable = next((name for name in spellings if os.environ.get(name)), "the system's proxy setting")
    return Proxy(_whole_url(value, variable), variable)


def _whole_url(value: str, variable: str) -> str:
    if "://" not in value:
        value = f"http://{value}"
    value = re.sub(r"(?i)^socks://", "socks5://", value)  # GNOME writes it so.
    try:
        url = httpx.URL(value)
    except (httpx.InvalidURL, UnicodeError):
        url = httpx.URL()
    if url.scheme not in _SCHEMES or not url.host or (url.port or 0) > _HIGHEST_PORT:
        raise UsageError(
            f"The proxy in {variable} cannot be used. Write it as http://HOST:PORT, or with https:// or socks5://."
        )
    return str(url)


def _is_this_machine(host: str) -> bool:
    if address := as_address(host):
        return address.is_loopback or address.is_unspecified
    return host == "localhost" or host.endswith(".localhost")


def _exempts(entry: str, host: str, port: int) -> bool:
    """Tell whether one entry of NO_PROXY covers this host and port."""
    entry = entry.rpartition("://")[2].rstrip("/")
    if with_port := _WITH_PORT.fullmatch(entry):
        if with_port["port"] != str(port):
            return False
        entry = with_port["host"]
    if entry == "*":
        return True
    if address := as_address(host):
        try:
            return address in ip_network(entry.replace("[", "").replace("]", ""), strict=False)
        except ValueError:
            return False
    domain = entry.removeprefix("*").strip(".")
    return bool(domain) and (host == domain or host.endswith(f".{domain}"))
