"""The certificate that a server of ours encrypts with: the user's, or one that we make and keep."""

import ipaddress
import socket
import ssl
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from wakeline.config import environment
from wakeline.config.disk.private_files import locked, write_private
from wakeline.config.network.pinned_certificates import fingerprint_of
from wakeline.core.errors import UsageError

_LIFETIME = timedelta(days=3650)  # Clients trust it by its fingerprint, which a renewal would change.


@dataclass(frozen=True, slots=True)
class Certificate:
    context: ssl.SSLContext
    fingerprint: str


def given_certificate(certificate: Path, key: Path) -> Certificate:
    try:
        return _load(certificate, key)
    except (ssl.SSLError, ValueError):
        why = "They must be a matching pair, in PEM, with no password"
    except OSError as error:
        why = str(error.strerror)
    raise UsageError(f"{certificate} and {key} cannot be used. {why}.")


def own_certificate(names: Iterable[str], *, keep: bool) -> Certificate:
    """Return the kept certificate. If there is none that works, make one for this machine and these names."""
    folder = environment.home() / "tls"
    if kept := _kept_in(folder):
        return kept
    if keep:
        with locked(folder / "lock"):  # A gateway and an executor may start together.
            return _kept_in(folder) or _make_in(folder, names)
    with tempfile.TemporaryDirectory() as scratch:  # Python reads a key only from a file.
        return _make_in(Path(scratch), names)


def _load(certificate: Path, key: Path) -> Certificate:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key, password=lambda: "")
    leaf = x509.load_pem_x509_certificate(certificate.read_bytes())
    return Certificate(context, fingerprint_of(leaf.public_bytes(serialization.Encoding.DER)))


def _kept_in(folder: Path) -> Certificate | None:
    with suppress(FileNotFoundError, ssl.SSLError, ValueError):
        return _load(folder / "certificate.pem", folder / "key.pem")
    return None


def _alternative_names(names: Iterable[str]) -> list[x509.GeneralName]:
    machine = socket.gethostname()
    entries: list[x509.GeneralName] = []
    mdns_name = f"{machine.partition('.')[0]}.local"
    for name in dict.fromkeys([*names, machine, mdns_name, "localhost", "127.0.0.1", "::1"]):
        try:
            entries.append(x509.IPAddress(ipaddress.ip_address(name)))
        except ValueError:
            if name.isascii():
                entries.append(x509.DNSName(name))
    return entries


def _make_in(folder: Path, names: Iterable[str]) -> Certificate:
    key = ec.generate_private_key(ec.SECP256R1())
    now = datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "wakeline")])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))  # Another machine's clock may be behind.
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.SubjectAlternativeName(_alternative_names(names)), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    write_private(
        folder / "key.pem", key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    write_private(folder / "certificate.pem", certificate.public_bytes(pem))
    return _load(folder / "certificate.pem", folder / "key.pem")
