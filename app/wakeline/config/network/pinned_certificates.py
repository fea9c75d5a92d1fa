"""Trusting one certificate by its fingerprint, which an address carries at its end: https://box:4478/mcp#sha256=…"""

import hashlib
import re
import ssl

from wakeline.core.errors import UsageError


def fingerprint_of(der: bytes) -> str:
    return hashlib.sha256(der).hexdigest()


def with_fingerprint(url: str, fingerprint: str) -> str:
    return f"{url}#sha256={fingerprint}"


def pinned_tls_context(url: str) -> ssl.SSLContext | None:
    """Make a context that accepts only the certificate that the address names. Return None if it names none."""
    address, _, fragment = url.partition("#")
    if not fragment.lower().startswith("sha256"):
        return None
    match = re.fullmatch("sha256=([0-9a-f]{64})", fragment.lower().replace(":", ""))
    if not match or not address.lower().startswith("https://"):
        raise UsageError("An address with a fingerprint starts with https:// and ends with #sha256= and 64 hex digits.")
    wanted = match[1]

    class PinnedConnection(ssl.SSLObject):
        def do_handshake(self) -> None:
            """Check the fingerprint as part of the handshake, so that nothing is ever sent to the wrong server."""
            super().do_handshake()
            if fingerprint_of(self.getpeercert(binary_form=True) or b"") != wanted:
                raise ssl.SSLCertVerificationError(ssl.SSL_ERROR_SSL, "CERTIFICATE_VERIFY_FAILED: another fingerprint")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # The fingerprint stands for the name and the issuer.
    context.verify_mode = ssl.CERT_NONE
    context.sslobject_class = PinnedConnection
    context.sslsocket_class = None  # type: ignore[assignment]  # A blocking client would skip the check, so it must fail.
    return context


def certificate_advice(error: BaseException) -> str:
    """Say what to do about an error that came of an untrusted certificate. Return "" for any other error."""
    if "CERTIFICATE_VERIFY_FAILED" not in str(error):
        return ""
    return (
        "Its certificate is not trusted. If it is wakeline's own, use the address that the server printed when it "
        "started, which ends with #sha256= and the fingerprint."
    )
