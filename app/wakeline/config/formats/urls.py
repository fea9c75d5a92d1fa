"""Checking the form of a URL that the user wrote."""

from urllib.parse import urlsplit


def is_http_address(address: str) -> bool:
    """Tell whether this is an http or https URL with a host, and a usable port if it has one."""
    try:
        parts = urlsplit(address)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
