"""Every node type. Importing a module here registers those that it has."""

from wakeline.workflows.nodes import (  # noqa: F401
    code,
    control,
    conversation,
    events,
    files,
    lists,
    memory,
    models,
    numbers,
    objects,
    providers,
    reports,
    runs,
    text,
    timers,
    tools,
    user,
    variables,
)
from wakeline.workflows.nodes.registry import NODES

__all__ = ["NODES", "UNSUPPORTED"]

_KNOWLEDGE_GRAPH_TYPES = ("memory_kg_assert", "memory_kg_query", "memory_kg_resolve", "memact_compose")
_MEDIA_TYPES = (
    *("generate_image", "edit_image", "image_to_image", "upscale_image"),
    *("generate_video", "text_to_video", "image_to_video"),
    *("generate_voice", "generate_music", "transcribe_audio", "listen_voice"),
)
# The types that the format has and we do not, each with the name of its family.
UNSUPPORTED = dict.fromkeys(_KNOWLEDGE_GRAPH_TYPES, "knowledge-graph") | dict.fromkeys(_MEDIA_TYPES, "media")
