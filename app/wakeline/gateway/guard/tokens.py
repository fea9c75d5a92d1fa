"""Checking a request's token, and slowing down whoever keeps guessing."""

import asyncio
import hashlib
import hmac
import time
from collections.abc import Iterable
from dataclasses import dataclass

from starlette.datastructures import Headers

from wakeline.gateway.http import RefusalError

_FREE_FAILURES = 5
_FORGOTTEN_AFTER_S = 120
_FAILURE_DELAY_S = 0.5
_LONGEST_WAIT_S = 60
_MOST_DOUBLINGS = 6
_MOST_PEERS = 10_000


@dataclass(frozen=True, slots=True)
class _Failures:
    count: int
    last_at: float


class TokenCheck:
    def __init__(self, tokens: Iterable[str]) -> None:
        self._digests = [_digest(token) for token in tokens]
        self._failures: dict[str, _Failures] = {}  # By peer, with the latest last.

    async def check(self, headers: Headers, peer: str) -> None:
        """Refuse a request without a right token. That always gets in, so nobody can lock its owner out."""
        scheme, _, token = headers.get("authorization", "").partition(" ")
        matches = [hmac.compare_digest(_digest(token.strip()), digest) for digest in self._digests]
        if scheme.lower() == "bearer" and any(matches):
            return
        failures = self._count_failure(peer)
        if failures <= _FREE_FAILURES:
            raise RefusalError(401, "The token is missing or wrong.", www_authenticate="Bearer")
        await asyncio.sleep(_FAILURE_DELAY_S)
        doublings = min(failures - _FREE_FAILURES - 1, _MOST_DOUBLINGS)
        wait_s = min(2**doublings, _LONGEST_WAIT_S)
        raise RefusalError(429, "The token is missing or wrong, and has been too often.", retry_after=str(wait_s))

    def _count_failure(self, peer: str) -> int:
        """Note a failure, and return how many the peer has had lately."""
        now = time.monotonic()
        earlier = self._failures.pop(peer, None)
        count = 1
        if earlier and now - earlier.last_at < _FORGOTTEN_AFTER_S:
            count += earlier.count
        self._failures[peer] = _Failures(count, now)
        if len(self._failures) > _MOST_PEERS:
            del self._failures[next(iter(self._failures))]
        return count


def _digest(token: str) -> bytes:
    """Hash a token, so that a comparison gives away not even its length."""
    return hashlib.sha256(token.encode(errors="replace")).digest()
