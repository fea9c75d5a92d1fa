"""The ids by which clients name sessions."""

import hashlib
import re

# This and a session's id name the protocol's run for what belongs to no other run, such as an upload.
SESSION_RUN_PREFIX = "session_memory_"

_ID_LENGTH = 10
_OWN_ID = re.compile(f"[0-9a-f]{{{_ID_LENGTH}}}")


def is_own_id(text: str) -> bool:
    return _OWN_ID.fullmatch(text) is not None


def own_id(client_id: str) -> str:
    """Return our id for a session. A client may make up an id of its own, and ours is then derived from that."""
    if is_own_id(client_id):
        return client_id
    return hashlib.sha256(client_id.encode(errors="replace")).hexdigest()[:_ID_LENGTH]
