"""Turning a server's result into text and images that a model can be shown."""

import asyncio
import base64
import binascii
import json
from typing import Any

from wakeline.core.cancellation import to_the_end
from wakeline.core.errors import ToolError
from wakeline.core.text import one_line, size, to_json, well_formed
from wakeline.core.values import Json
from wakeline.tools.execution.capture import Capture
from wakeline.tools.execution.long_output import fit
from wakeline.tools.readers.images import read_image
from wakeline.tools.readers.request import MOST_IMAGES, ReadRequest
from wakeline.tools.readers.signatures import image_type
from wakeline.tools.tool import ResultImage, ToolContext, ToolResult

_SLACK_CHARACTERS = 1000  # An executor has already cut its output to fit, and then added a few remarks.


async def to_tool_result(result: Json, context: ToolContext) -> ToolResult:
    # The server has done its work, so an interrupt must not lose the result while its images are decoded.
    content = _Content(context)
    blocks = result.get("content", ())
    if all("text" in block for block in blocks):
        content.add_all(blocks)
    else:
        await to_the_end(asyncio.to_thread(content.add_all, blocks))
    structured = result.get("structuredContent")
    if structured is not None and not any(_repeats(text, structured) for text in content.texts):
        content.texts.append(to_json(structured))

    output = await _fitted(well_formed("\n".join(content.texts)), context) or "(no output)"
    return ToolResult(output, "failed" if result.get("isError") else "ok", images=tuple(content.images))


async def _fitted(text: str, context: ToolContext) -> str:
    if len(text) <= context.room + _SLACK_CHARACTERS:
        return await to_the_end(asyncio.to_thread(context.secrets.mask_output, text))
    capture = Capture(context.secrets)
    capture.add(text.encode())
    return await fit(capture, context)


class _Content:
    """Collects the text and the images of a result's blocks."""

    def __init__(self, context: ToolContext) -> None:
        self.texts: list[str] = []
        self.images: list[ResultImage] = []
        self._context = context

    def add_all(self, blocks: list[Json]) -> None:
        for block in blocks:
            self._add(block)

    def _add(self, block: Json) -> None:
        body = block.get("resource", block)
        label = body.get("uri") or f"{block['type']} {len(self.images) + 1}"
        if "text" in body and "resource" in block:
            self.texts.append(f"[{label}]\n{body['text']}")
        elif "text" in body:
            self.texts.append(body["text"])
        elif block["type"] == "resource_link":
            self.texts.append(f"[A link to {label}: {block.get('description') or block.get('name', '')}]")
        else:
            self._add_binary(body, label)

    def _add_binary(self, body: Json, label: str) -> None:
        try:
            data = base64.b64decode(body.get("data") or body.get("blob") or "")
        except (binascii.Error, ValueError):
            data = b""
        media_type = image_type(data)
        description = f"{label}: {media_type or body.get('mimeType', 'data')}, {size(len(data))}"
        images_left = MOST_IMAGES - len(self.images)
        if not (media_type and self._context.vision and images_left):
            self.texts.append(f"[{description}. It cannot be shown to you]")
            return
        request = ReadRequest(one_line(label), self._context.secrets, room=self._context.room, most_images=images_left)
        try:
            reading = read_image(data, request)
        except ToolError as error:
            self.texts.append(f"[Not shown: {error}]")
        else:
            self.images += reading.images
            self.texts.append(f"[{reading.text}]")


def _repeats(text: str, structured: Any) -> bool:
    """Tell whether a text says the same as the structured result.

    Servers are asked to repeat a structured result as text, and many wrap their text as a structured result.
    """
    if isinstance(structured, dict) and list(structured.values()) == [text]:
        return True
    try:
        return bool(json.loads(text) == structured)
    except (ValueError, RecursionError):
        return False
