"""Replacing secrets by markers, and markers by secrets where the secret already was."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

T = TypeVar("T")

MARKER = re.compile(r"\[secret:[0-9a-f]{6}\]")

# Each begins with a literal, which lets `re` skip through megabytes; the look-behind after it is the word boundary.
_SHAPES = [
    re.compile(re.escape(prefix) + rf"(?<![A-Za-z0-9]{re.escape(prefix)})" + rest)
    for prefix, rest in {
        "sk-": r"(?=[\w-]{0,200}\d)(?:(?:ant|proj|or|svcacct|admin)-[\w-]{20,}|[A-Za-z0-9]{20,})",
        "sk_live_": r"[A-Za-z0-9]{20,}",
        "gh": r"[pousr]_[A-Za-z0-9]{30,}",
        "github_pat_": r"\w{40,}",
        "glpat-": r"[\w-]{20,}",
        "AKIA": r"[A-Z0-9]{16}\b",
        "AIza": r"[\w-]{35}",
        "xox": r"[abprs]-[A-Za-z0-9-]{20,}",
        "hf_": r"[A-Za-z0-9]{34,}",
        "gsk_": r"[A-Za-z0-9]{40,}",
        "npm_": r"[A-Za-z0-9]{36}",
        "pypi-": r"AgE[\w-]{50,}",
        "eyJ": r"[\w-]{10,2000}\.eyJ[\w-]{10,}\.[\w-]{20,}",
    }.items()
]
# A private key is masked line by line, so that line numbers stay true.
_KEY_BLOCK = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----((?:[A-Za-z0-9+/=\s]|\\n){16,20000})")
_KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/=]{16,}")
_UNALTERED = {"signed", "body"}  # signed reasoning; a request's bytes, which are made from masked events


def _marker(secret: str) -> str:
    return f"[secret:{hashlib.sha256(secret.encode(errors='replace')).hexdigest()[:6]}]"


class Secrets:
    def __init__(self, known: Iterable[str] = ()) -> None:
        # Placeholders such as "none" or "lm-studio" are ordinary words, and masking them would garble every file.
        self._known = {
            value for value in known if len(value) >= 12 or (len(value) >= 8 and any(c.isdigit() for c in value))
        }

    def _find(self, text: str) -> Iterator[str]:
        yield from (value for value in self._known if value in text)
        for shape in _SHAPES:
            yield from shape.findall(text)
        for block in _KEY_BLOCK.findall(text):
            yield from _KEY_LINE.findall(block)

    def mask(self, text: str) -> str:
        if len(text) < 8 or not (found := set(self._find(text))):
            return text
        longest_first = "|".join(map(re.escape, sorted(found, key=len, reverse=True)))
        return re.sub(longest_first, lambda match: _marker(match[0]), text)

    def unmask(self, text: str, source: str) -> str:
        """Put back the secrets that `source` holds. Any other marker stays."""
        if not MARKER.search(text):
            return text
        by_marker = {_marker(secret): secret for secret in self._find(source)}
        return MARKER.sub(lambda match: by_marker.get(match[0], match[0]), text)

    def mask_all(self, value: T) -> T:
        """Mask every string in an event or in JSON data."""
        return self._walk(value)  # type: ignore[no-any-return]

    def _walk(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.mask(value)
        if isinstance(value, dict):
            return {self._walk(key): self._walk(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._walk, value))
        if is_dataclass(value) and not isinstance(value, type):
            names = (field.name for field in fields(value) if field.name not in _UNALTERED)
            return replace(value, **{name: self._walk(getattr(value, name)) for name in names})
        return value


class MaskedStream:
    """Masks text that arrives in pieces by holding back the word, or the private key, that is still arriving."""

    _MOST_HELD = 20_000

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._held = ""

    def feed(self, piece: str) -> str:
        text = self._held + piece
        # Known secrets and token shapes are ASCII, so text without spaces, such as Chinese, need not wait.
        cut = len(text.rstrip(_WORD))
        key = text.rfind("-----BEGIN")
        if key >= 0 and "-----END" not in text[key:]:
            cut = min(cut, key)
        if len(text) - cut > self._MOST_HELD:
            text = self._secrets.mask(text)
            cut = max(len(text) - 500, 0)
        self._held = text[cut:]
        return self._secrets.mask(text[:cut])

    def flush(self) -> str:
        held, self._held = self._held, ""
        return self._secrets.mask(held)


_WORD = "".join(map(chr, range(33, 127)))
