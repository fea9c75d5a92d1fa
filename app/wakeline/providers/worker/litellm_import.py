"""Importing litellm: quickly, and without side effects."""

import gc
import os
from collections.abc import Callable
from socket import socket
from typing import NoReturn


def load() -> Callable[[socket], NoReturn]:
    """Import litellm, and return the function that serves a connection."""
    # Otherwise importing litellm loads the workspace's .env files and reaches the network.
    os.environ |= {
        "LITELLM_MODE": "PRODUCTION",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
    gc.disable()  # Collecting during the import costs a second, and finds nothing.
    from wakeline.providers.worker.access import forget_keys

    forget_keys()
    from wakeline.providers.worker.serve import serve

    gc.freeze()
    gc.enable()
    return serve
