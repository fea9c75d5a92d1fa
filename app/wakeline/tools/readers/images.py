"""Reading an image: it is checked, and changed only if a provider might refuse it."""

from wakeline.core.errors import ToolError
from wakeline.core.text import size
from wakeline.tools.readers.decoder_process import decoder_for
from wakeline.tools.readers.request import Reading, ReadRequest
from wakeline.tools.readers.signatures import image_type
from wakeline.tools.tool import ResultImage


def read_image(data: bytes, request: ReadRequest) -> Reading:
    """Return the pictures to show, and words that tell the image's own size and what was changed."""
    name = request.name
    media_type = image_type(data)
    if not media_type:
        raise ToolError(f"{name} is no PNG, JPEG, GIF, WebP, AVIF, BMP or TIFF image.")
    if not request.most_images:
        raise ToolError(f"{name} is an image, and this model cannot see images. Tell the user so.")
    if media_type == "image/heic":
        raise ToolError(f"{name} is a HEIC image, which cannot be read. Convert it to JPEG, with sips or heif-convert.")
    with decoder_for(name, request.abandoned) as decoder:
        decoded = decoder.ask("fit_image", data, most_parts=request.most_images)

    facts = decoded.facts
    text = f"{name} is an image of {facts['width']}×{facts['height']} pixels ({size(len(data))})."
    if facts["changes"]:
        text += f" As shown: {'; '.join(facts['changes'])}."
    pictures = decoded.pictures or [(data, media_type)]
    names = [name]
    if len(pictures) > 1:
        names = [f"{name}, part {number} of {len(pictures)}" for number in range(1, len(pictures) + 1)]
    return Reading(text, tuple(ResultImage(*picture, name) for picture, name in zip(pictures, names, strict=True)))
