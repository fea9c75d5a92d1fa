"""A session bundle: one JSON file with a conversation's records and images, and a checksum of them."""

import hashlib
import json
from base64 import b64decode, b64encode
from dataclasses import dataclass
from typing import Any

from wakeline.core import events as e
from wakeline.core.codec import EVENT_TYPES, NewerFormatError, decode, encode
from wakeline.core.errors import UsageError
from wakeline.core.text import size, to_json
from wakeline.core.values import Json

MOST_BYTES = 100_000_000
_MOST_EVENTS = 100_000
_MOST_CALLS_IN_A_REPLY = 1000
_KIND = "wakeline session"
_VERSION = 1
_EXPORT_AGAIN = "Copy it again, or make another with `wakeline sessions export ID --format bundle`."
_TOO_NEW = "It was made by a newer wakeline. Upgrade wakeline to import it."


class BundleError(UsageError):
    """A bundle cannot be used. The message says why, but not which file it is."""


@dataclass(frozen=True, slots=True)
class Bundle:
    name: str  # The session's name, if it has one.
    records: list[e.Record]
    images: dict[str, bytes]  # These are by digest.


def write_bundle(bundle: Bundle) -> str:
    contents = {
        "name": bundle.name,
        "events": [encode(record) for record in bundle.records],
        "images": {digest: b64encode(data).decode() for digest, data in bundle.images.items()},
    }
    text = to_json({"bundle": _KIND, "version": _VERSION, "checksum": _checksum(contents), **contents}, indent=1)
    if len(text.encode()) >= MOST_BYTES or len(bundle.records) > _MOST_EVENTS:
        raise UsageError(
            f"This session is too large for a bundle, which holds {size(MOST_BYTES)} and {_MOST_EVENTS:,} events. "
            "It can still be exported as html."
        )
    return text


def read_bundle(data: bytes) -> Bundle:
    """Parse a bundle, in any of JSON's encodings. Its records are well formed, but nothing more is known of them."""
    match _parse(data):
        case {"bundle": kind, "version": int(version)} if kind == _KIND and version > _VERSION:
            raise BundleError(_TOO_NEW)
        case {"bundle": kind, "name": str(name), "events": list(events), "images": dict(images)} as whole if (
            kind == _KIND
        ):
            if len(events) > _MOST_EVENTS:
                raise BundleError(f"It has more than the {_MOST_EVENTS:,} events that a bundle can hold.")
            contents = {"name": name, "events": events, "images": images}
            if "checksum" in whole and whole["checksum"] != _checksum(contents):
                raise BundleError(
                    f"It has been damaged or edited since it was made. {_EXPORT_AGAIN} "
                    'If you edited it yourself, delete its "checksum" line.'
                )
            return Bundle(name, _read_records(events), _read_images(images))
        case {"bundle": kind} if kind == _KIND:
            raise BundleError(f'It is damaged: it needs a "name", "events" and "images". {_EXPORT_AGAIN}')
    raise BundleError("It is not a session bundle. `wakeline sessions export ID --format bundle` makes one.")


def _parse(data: bytes) -> Any:
    if len(data) > MOST_BYTES:
        raise BundleError(f"It is larger than the {size(MOST_BYTES)} that a bundle can be.")
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        problem = f"It is cut short, damaged or no bundle: line {error.lineno} is not JSON."
        raise BundleError(f"{problem} {_EXPORT_AGAIN}") from None
    except UnicodeError:
        raise BundleError(f"It is not text in UTF-8. {_EXPORT_AGAIN}") from None
    except (ValueError, RecursionError):
        raise BundleError(f"It holds a number that is too long, or values nested too deeply. {_EXPORT_AGAIN}") from None


def _checksum(contents: Json) -> str:
    """Return a hash that ignores layout and encoding. Order counts, since a call is shown by its first argument."""
    return hashlib.sha256(json.dumps(contents).encode()).hexdigest()


def _read_records(events: list[Any]) -> list[e.Record]:
    """Decode the events. Those of a type that we do not know are left out, since no import would take them."""
    records = []
    for number, data in enumerate(events, 1):
        try:
            if data["type"] not in EVENT_TYPES:
                continue
            record = decode(data)
        except NewerFormatError:
            raise BundleError(_TOO_NEW) from None
        except (KeyError, TypeError, ValueError, AttributeError):
            raise BundleError(f"Its event {number} is damaged. {_EXPORT_AGAIN}") from None
        if isinstance(record.event, e.ModelReplied) and len(record.event.calls) > _MOST_CALLS_IN_A_REPLY:
            raise BundleError(f"Its event {number} has more than {_MOST_CALLS_IN_A_REPLY:,} calls.")
        records.append(record)
    return records


def _read_images(encoded: Json) -> dict[str, bytes]:
    damaged = BundleError(f"One of its images is damaged. {_EXPORT_AGAIN}")
    try:
        images = {digest: b64decode(text) for digest, text in encoded.items()}
    except (TypeError, ValueError):
        raise damaged from None
    if any(hashlib.sha256(data).hexdigest() != digest for digest, data in images.items()):
        raise damaged
    return images
