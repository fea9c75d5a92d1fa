"""Turning the bytes of an attached file into text that may be stored and shown to a model."""

from wakeline.core.secrets import Secrets


def decode_and_mask(data: bytes, secrets: Secrets) -> str:
    """Return UTF-8 data as text with no byte order mark, no secrets and no Windows line endings."""
    text = data.decode("utf-8-sig", "replace")
    # Masking comes first, since a secret of several lines is known with the line endings that its file has.
    return secrets.mask(text).replace("\r\n", "\n")
