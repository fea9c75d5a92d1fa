"""The images that go with a conversation."""

from collections.abc import Iterable, Mapping

from wakeline.core import events as e
from wakeline.ledger.blobs import Blobs
from wakeline.tools.readers.signatures import image_type

_PORTABLE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # Browsers and providers take these.


def read_images(records: Iterable[e.Record], blobs: Blobs) -> dict[str, bytes]:
    """Return the images of the main conversation by digest, without any that are lost."""
    stored = {digest: blobs.get(digest) for digest in sorted(image_digests(records))}
    return {digest: data for digest, data in stored.items() if data}


def image_digests(records: Iterable[e.Record]) -> set[str]:
    events = (record.event for record in records if not record.thread)
    with_images = (event for event in events if isinstance(event, e.MessageSent | e.MessageDelivered | e.CallFinished))
    return {image.blob for event in with_images for image in event.images}


def media_types(images: Mapping[str, bytes]) -> dict[str, str]:
    """Return the type of each image by its own bytes, and leave out whatever is no image."""
    found = {digest: image_type(data) for digest, data in images.items()}
    return {digest: media_type for digest, media_type in found.items() if media_type in _PORTABLE_TYPES}
