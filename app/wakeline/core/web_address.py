"""Where a server listens, and the link by which a browser reaches it."""

from dataclasses import dataclass, field
from urllib.parse import quote


@dataclass(frozen=True, slots=True)
class Listening:
    """Where a gateway or an executor is to listen."""

    host: str = "127.0.0.1"
    port: int | None = None  # None leaves it to config.
    tls_cert: str = ""
    tls_key: str = ""
    behind_proxy: bool = False  # A proxy or a tunnel does the encrypting.


@dataclass(frozen=True, slots=True)
class WebLink:
    url: str
    token: str = field(repr=False)
    session: str = ""
    reachable: bool = False  # from other machines
    fingerprint: str = ""  # of its certificate, if it has one

    @property
    def pairing_url(self) -> str:
        """Return the link that pairs a browser. What follows the # is never sent, so no log or proxy has the token."""
        link = f"{self.url}/#token={quote(self.token, safe='')}"
        return f"{link}&session={self.session}" if self.session else link
