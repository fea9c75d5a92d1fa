"""The hosts that `sandboxHosts` lets a sandboxed command reach."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import urlsplit

Address = IPv4Address | IPv6Address

_NAME = re.compile(r"\*|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_NAT64 = IPv6Network("64:ff9b::/96")


@dataclass(frozen=True, slots=True)
class Entry:
    """One item of `sandboxHosts`. It has either a name or a network."""

    name: str = ""
    network: IPv4Network | IPv6Network | None = None
    port: int | None = None  # None stands for any.

    @property
    def is_this_machine(self) -> bool:
        return self.name == "localhost" or bool(self.network and self.network.is_loopback)

    def has_name(self, host: str) -> bool:
        if self.name.startswith("*"):
            return host.endswith(self.name.removeprefix("*"))
        return host == self.name

    def has_address(self, address: Address) -> bool:
        return self.network is not None and address in self.network


def read_entry(text: str) -> Entry:
    """Read a name, an address or a range, with or without a port. A ValueError says what is wanted instead."""
    entry = _parse_entry(text.strip())
    if entry is None:
        raise ValueError(f"{text!r} is not a host such as pypi.org, *.npmjs.org, 10.0.0.0/8 or localhost:5432")
    if entry.is_this_machine and entry.port is None:
        raise ValueError(f"{text!r} is this machine, so it needs a port, as in localhost:5432")
    return entry


def _parse_entry(text: str) -> Entry | None:
    with suppress(ValueError):
        return Entry(network=ip_network(text, strict=False))
    try:
        parts = urlsplit(text if "://" in text else f"//{text}")
        host = (parts.hostname or "").rstrip(".").encode("idna").decode()
        port = parts.port
    except ValueError:
        return None
    with suppress(ValueError):
        return Entry(network=ip_network(host), port=port)
    return Entry(name=host, port=port) if _NAME.fullmatch(host) else None


def as_address(text: str) -> Address | None:
    try:
        return ip_address(text)
    except ValueError:
        return None


def _unwrapped(address: Address) -> Address:
    """Return the IPv4 address that an IPv6 one stands for, or else the address as it is."""
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        return IPv4Address(address.packed[-4:])
    return address


def is_public(address: Address) -> bool:
    address = _unwrapped(address)
    return address.is_global and not address.is_multicast


def is_this_machine(address: Address) -> bool:
    address = _unwrapped(address)
    return address.is_loopback or address.is_unspecified


@dataclass(frozen=True, slots=True)
class AllowedHosts:
    entries: tuple[Entry, ...] = ()

    @classmethod
    def of(cls, texts: Iterable[str]) -> "AllowedHosts":
        """Read the entries, and leave out any that is wrong. Loading the config has already warned of it."""
        entries = []
        for text in texts:
            with suppress(ValueError):
                entries.append(read_entry(text))
        return cls(tuple(entries))

    @property
    def local_ports(self) -> set[int]:
        """Return the ports of this machine's own loopback that are named."""
        return {entry.port for entry in self.entries if entry.is_this_machine and entry.port}

    def names(self, host: str, port: int) -> bool:
        """Tell whether a command may ask for this host. The address that it leads to must still be allowed."""
        host = host.lower().rstrip(".")
        address = as_address(host)
        return any(entry.has_name(host) or (address and entry.has_address(address)) for entry in self._for_port(port))

    def allows_address(self, address: Address, port: int) -> bool:
        """Tell whether a named host may be reached at this address. A private address must itself be named."""
        if is_this_machine(address):
            return port in self.local_ports
        return is_public(address) or any(entry.has_address(_unwrapped(address)) for entry in self._for_port(port))

    def _for_port(self, port: int) -> list[Entry]:
        return [entry for entry in self.entries if entry.port in (None, port)]
