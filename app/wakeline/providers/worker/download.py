"""Fetching the embedded model from Hugging Face."""

import asyncio
import io
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import is_offline_mode, set_client_factory, snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError
from tqdm.auto import tqdm

from wakeline.config.environment import expanded
from wakeline.config.network import blocking_transport
from wakeline.core.events import NoticeShown
from wakeline.core.live import Progress
from wakeline.core.text import one_line, size
from wakeline.providers.protocol import ModelError

_FILES = [
    "config.json",
    "generation_config.json",
    "*token*.json",
    "vocab.json",
    "*.txt",
    "*.jinja",
    "model*.safetensors*",
]


def _hub_client() -> httpx2.Client:
    """Make the hub's usual client, but with our reading of the proxy and certificate variables."""
    return httpx2.Client(transport=blocking_transport(httpx2), follow_redirects=True, timeout=None)


def _cached(model: str) -> Path | None:
    try:
        folder = Path(snapshot_download(model, allow_patterns=_FILES, local_files_only=True))
    except LocalEntryNotFoundError:
        return None
    return folder if any(folder.glob("*.safetensors")) and (folder / "tokenizer.json").exists() else None


async def model_folder(model: str, tell: Callable[[object], None]) -> Path:
    """`model` is a folder, or a repository that is downloaded unless it already has been."""
    if (folder := expanded(model)).is_dir():
        return folder
    if not is_offline_mode():  # It is the hub's own client that enforces that mode.
        set_client_factory(_hub_client)
    try:
        return _cached(model) or await _download(model, tell)
    except ModelError:
        raise
    except Exception as error:  # the hub raises its own errors, its HTTP library's and the system's
        raise ModelError(
            "final", f"{model} could not be downloaded ({one_line(str(error), 200)}). Check its name and your network."
        ) from None


async def _download(model: str, tell: Callable[[object], None]) -> Path:
    files = await asyncio.to_thread(snapshot_download, model, allow_patterns=_FILES, dry_run=True)
    if not any(file.filename.endswith(".safetensors") for file in files):
        raise ModelError("final", f"{model} has no safetensors weights. Choose a repository that has.")
    total = sum(file.file_size or 0 for file in files if file.will_download)
    tell(NoticeShown(f"Downloading {model} ({size(total)}), once. It runs on this machine and suits only small tasks."))
    loop, stopped = asyncio.get_running_loop(), threading.Event()

    class Bar(tqdm):  # type: ignore[type-arg]
        most = 0
        told_at = 0.0

        def __init__(self, *args: Any, **options: Any) -> None:
            options.pop("name", None)
            options |= {"file": io.StringIO(), "disable": False, "mininterval": 3600}
            super().__init__(*args, **options)

        def update(self, n: float | None = 1) -> None:
            if stopped.is_set():
                raise InterruptedError
            super().update(n)
            Bar.most = max(Bar.most, int(self.n) if self.unit == "B" else 0)
            if time.monotonic() - Bar.told_at > 0.2:
                Bar.told_at = time.monotonic()
                loop.call_soon_threadsafe(tell, Progress("Downloading the model", min(Bar.most, total), total))

    try:
        return Path(await asyncio.to_thread(snapshot_download, model, allow_patterns=_FILES, tqdm_class=Bar))
    finally:
        stopped.set()
