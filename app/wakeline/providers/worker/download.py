"""Fetching the embedded model from Hugging Face."""

import asyncio
import io
import threading
import time
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import is_offline_mode, set_client_factory, snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError
from tqdm.auto import tqdm

from wakeline.config.environment import expand_user
from wakeline.config.network.clients import blocking_transport
from wakeline.core.events import NoticeShown
from wakeline.core.live import Progress
from wakeline.core.text import one_line, size
from wakeline.providers.protocol import ModelError, OnNews

_FILES = [
    "config.json",
    "generation_config.json",
    "*token*.json",
    "vocab.json",
    "*.txt",
    "*.jinja",
    "model*.safetensors*",
]
_PROGRESS_INTERVAL_S = 0.2


def _hub_client() -> httpx2.Client:
    """Make the hub's usual client, but with our reading of the proxy and certificate variables."""
    return httpx2.Client(transport=blocking_transport(httpx2), follow_redirects=True, timeout=None)


def _cached(model: str) -> Path | None:
    try:
        folder = Path(snapshot_download(model, allow_patterns=_FILES, local_files_only=True))
    except LocalEntryNotFoundError:
        return None
    is_whole = any(folder.glob("*.safetensors")) and (folder / "tokenizer.json").exists()
    return folder if is_whole else None


async def model_folder(model: str, on_news: OnNews) -> Path:
    """Return the model's folder. `model` is a folder, or a repository that is downloaded unless it already has been."""
    folder = expand_user(model)
    if folder.is_dir():
        return folder
    if not is_offline_mode():  # It is the hub's own client that enforces that mode.
        set_client_factory(_hub_client)
    try:
        return _cached(model) or await _download(model, on_news)
    except ModelError:
        raise
    except Exception as error:  # The hub raises its own errors, its HTTP library's and the system's.
        raise ModelError(
            "final", f"{model} could not be downloaded ({one_line(str(error), 200)}). Check its name and your network."
        ) from None


async def _download(model: str, on_news: OnNews) -> Path:
    files = await asyncio.to_thread(snapshot_download, model, allow_patterns=_FILES, dry_run=True)
    if not any(file.filename.endswith(".safetensors") for file in files):
        raise ModelError("final", f"{model} has no safetensors weights. Choose a repository that has.")
    total = sum(file.file_size or 0 for file in files if file.will_download)
    notice = f"Downloading {model} ({size(total)}), once. It runs on this machine and suits only small tasks."
    on_news(NoticeShown(notice))
    stopped = threading.Event()
    bar_class = _progress_bar_class(total, on_news, stopped)
    try:
        return Path(await asyncio.to_thread(snapshot_download, model, allow_patterns=_FILES, tqdm_class=bar_class))
    finally:
        stopped.set()


def _progress_bar_class(total_bytes: int, on_news: OnNews, stopped: threading.Event) -> "type[tqdm[Any]]":
    """Make a class for the hub's progress bars. They draw nothing, report to `on_news`, and end a stopped download."""
    loop = asyncio.get_running_loop()

    class Bar(tqdm):  # type: ignore[type-arg]
        # The hub makes several bars, which share these.
        done_bytes = 0
        reported_at = 0.0

        def __init__(self, *args: Any, **options: Any) -> None:
            options.pop("name", None)
            options |= {"file": io.StringIO(), "disable": False, "mininterval": 3600}
            super().__init__(*args, **options)

        def update(self, n: float | None = 1) -> None:
            if stopped.is_set():
                raise InterruptedError
            super().update(n)
            if self.unit == "B":
                Bar.done_bytes = max(Bar.done_bytes, int(self.n))
            if time.monotonic() - Bar.reported_at > _PROGRESS_INTERVAL_S:
                Bar.reported_at = time.monotonic()
                progress = Progress("Downloading the model", min(Bar.done_bytes, total_bytes), total_bytes)
                loop.call_soon_threadsafe(on_news, progress)

    return Bar
