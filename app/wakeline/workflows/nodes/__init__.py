"""Every node type. Importing a module here registers those that it has."""

from wakeline.workflows.nodes import (  # noqa: F401
    catalogue,
    control,
    ends,
    events,
    lists,
    memory,
    models,
    numbers,
    objects,
    reports,
    text,
    tools,
    variables,
)
from wakeline.workflows.nodes.node import NODES

__all__ = ["NODES", "UNSUPPORTED"]

UNSUPPORTED = {
    **dict.fromkeys(("memory_kg_assert", "memory_kg_query", "memory_kg_resolve", "memact_compose"), "knowledge-graph"),
    **dict.fromkeys(("generate_image", "edit_image", "image_to_image", "upscale_image", "generate_video"), "media"),
    **dict.fromkeys(("text_to_video", "image_to_video", "generate_voice", "generate_music"), "media"),
    **dict.fromkeys(("transcribe_audio", "listen_voice"), "media"),
}
