"""Which host names the gateway goes by, and which pages may use it."""

import ipaddress
import re
from collections.abc import Iterable

from starlette.datastructures import Headers

from wakeline.config import environment
from wakeline.gateway.http import RefusalError

_USUAL_ORIGINS = "http://localhost:*,http://127.0.0.1:*"
_ADVICE = "Add its origin to WAKELINE_GATEWAY_ALLOWED_ORIGINS."


class Origins:
    def __init__(self, machine_names: Iterable[str]) -> None:
        """`machine_names` are those by which this machine may be called, besides its addresses."""
        listed = environment.variable("GATEWAY_ALLOWED_ORIGINS") or _USUAL_ORIGINS
        origins = [origin.strip().rstrip("/").lower() for origin in listed.split(",") if origin.strip()]
        self._patterns = [_pattern_of(origin) for origin in origins]
        self._host_names = {"localhost", *map(str.lower, machine_names)}
        self._host_names.update(_host_name(_authority(origin)) for origin in origins)

    def check(self, headers: Headers) -> str:
        """Refuse a request for another host or from a page that is not allowed. Return its origin, if it has one."""
        host = headers.get("host", "")
        origin = headers.get("origin", "")
        # A page elsewhere can get a name of its own to point here, but not an address.
        if _host_name(host) not in self._host_names and not _is_address(_host_name(host)):
            raise RefusalError(403, f"This gateway does not go by that host name. {_ADVICE}")
        is_our_own_page = _authority(origin) == host
        if origin and not is_our_own_page and not any(pattern.fullmatch(origin.lower()) for pattern in self._patterns):
            raise RefusalError(403, f"That page may not use this gateway. {_ADVICE}")
        return origin


def _pattern_of(origin: str) -> re.Pattern[str]:
    """Compile an origin in which `:*` stands for any port or none, and any other `*` for anything."""
    return re.compile(re.escape(origin).replace(r":\*", r"(:\d+)?").replace(r"\*", ".*"))


def _authority(origin: str) -> str:
    return origin.partition("://")[2]


def _host_name(authority: str) -> str:
    return re.sub(r":(\d*|\*)$", "", authority.lower()).strip("[]").removesuffix(".")


def _is_address(host_name: str) -> bool:
    try:
        ipaddress.ip_address(host_name)
    except ValueError:
        return False
    return True
