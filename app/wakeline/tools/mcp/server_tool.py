"""A server's tool as one of ours. Whatever the server says of it, it is taken to be able to change anything."""

import asyncio
import base64
import binascii
import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.secrets import MARKER
from wakeline.core.text import one_line, size, to_json, well_formed
from wakeline.core.tokens import clipped
from wakeline.core.values import Json
from wakeline.tools.builtin.read_file import LARGEST_IMAGE_BYTES, image_type
from wakeline.tools.mcp.schemas import adapted
from wakeline.tools.mcp.server import NotSentError, Server
from wakeline.tools.tool import Action, Arguments, Tool, ToolContext, ToolResult

_LONGEST_DESCRIPTION = 2000
_MOST_IMAGES = 8


class AsGiven(Arguments):
    values: Json


@dataclass(frozen=True, slots=True)
class ForeignTool(Tool[AsGiven]):
    takes: Json = field(default_factory=dict)
    spelt: str = ""

    @property
    def true_name(self) -> str:
        return self.spelt

    def parameters(self, *, brief: bool = False) -> Json:
        return self.takes

    def normalise(self, given: Mapping[str, Any]) -> Json:
        return dict(given)

    def parse(self, given: Mapping[str, Any], offered: Collection[str] | None = None) -> AsGiven:
        return AsGiven(values=dict(given))


def foreign_tool(server: Server, listed: Json, name: str, *, as_executor: bool = False) -> ForeignTool:
    """Raises ToolError if it cannot be offered."""
    own_name = listed["name"]

    def prepare(arguments: AsGiven, context: ToolContext) -> Action:
        text = to_json(arguments.values)
        if marker := MARKER.search(text):
            raise ToolError(f"{marker[0]} only stands for a secret, and cannot be sent to {server.name}.")

        async def run() -> ToolResult:
            return (await call(server, own_name, arguments.values, server.spec.timeout_s, context))[0]

        summary = f"{server.name}: {own_name} {one_line(text, 200) * bool(arguments.values)}".rstrip()
        preview = to_json(arguments.values, indent=2) * bool(arguments.values)
        return Action(Intent("mcp", summary, preview, remote=server.name * as_executor), run)

    description = well_formed(listed.get("description", "")[:_LONGEST_DESCRIPTION]) or own_name
    spelt = name if as_executor else f"mcp::{server.name}::{own_name}"
    return ForeignTool(name, description, AsGiven, prepare, takes=adapted(listed["inputSchema"]), spelt=spelt)


async def call(
    server: Server, tool: str, arguments: Json, timeout_s: float, context: ToolContext, meta: Json | None = None
) -> tuple[ToolResult, Json]:
    """The result, and its `_meta`."""

    def show(text: str) -> None:
        context.on_output(context.secrets.mask(text[:16_000]))

    async def attempt() -> Json:
        if not server.connection or server.state != "ready":
            raise NotSentError
        return await server.connection.call(tool, arguments, timeout_s, show, meta)

    try:
        try:
            result = await attempt()
        except NotSentError:
            if not server.spec.url or not server.has_worked or server.state == "off":
                raise
            server.reconnect()
            await server.settled.wait()
            result = await attempt()
    except NotSentError:
        raise ToolError(f"{server.name} is not running, so the call was not made. {server.problem}".strip()) from None
    except asyncio.CancelledError:
        return ToolResult(
            f"Interrupted by the user. {server.name} was told to stop, but it may have run.", "interrupted"
        ), {}
    return _readable(result, context), result.get("_meta", {})


def _readable(result: Json, context: ToolContext) -> ToolResult:
    texts: list[str] = []
    images: list[tuple[bytes, str, str]] = []
    for block in result.get("content", ()):
        inner = block.get("resource", block)
        label = inner.get("uri") or f"{block['type']} {len(images) + 1}"
        if "text" in inner:
            texts.append(f"[{label}]\n" * (inner is not block) + inner["text"])
        elif block["type"] == "resource_link":
            texts.append(f"[A link to {label}: {block.get('description') or block.get('name', '')}]")
        else:
            data = b""
            with suppress(binascii.Error, ValueError):
                data = base64.b64decode(inner.get("data") or inner.get("blob") or "")
            media_type = image_type(data)
            shown = media_type and context.vision and len(data) <= LARGEST_IMAGE_BYTES and len(images) < _MOST_IMAGES
            images += [(data, media_type, one_line(label))] if media_type and shown else []
            facts = f"{label}: {media_type or inner.get('mimeType', 'data')}, {size(len(data))}"
            texts.append(f"[{facts}{'' if shown else '. It cannot be shown to you'}]")
    if (structured := result.get("structuredContent")) is not None and not any(_says(x, structured) for x in texts):
        texts.append(to_json(structured))
    text = clipped(context.secrets.mask_output(well_formed("\n".join(texts))), context.room + 1000)
    return ToolResult(text or "(no output)", "failed" if result.get("isError") else "ok", images=tuple(images))


def _says(text: str, structured: Any) -> bool:
    """Servers are asked to repeat a structured result as text, and many wrap their text as one."""
    if isinstance(structured, dict) and list(structured.values()) == [text]:
        return True
    try:
        return bool(json.loads(text) == structured)
    except (ValueError, RecursionError):
        return False
