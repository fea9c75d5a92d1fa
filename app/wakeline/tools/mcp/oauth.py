"""OAuth for servers that ask for it. Nothing opens a browser unless the user has asked to sign in."""

import os
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

import httpx2
from mcp.client.oauth import FileOAuthStore, InMemoryOAuthStore, OAuthApp, OAuthStore, UserAuth, authorize_in_browser

from wakeline.config import environment
from wakeline.config.files import make_private_folder
from wakeline.config.network import async_transport
from wakeline.config.servers import ServerSpec

SIGN_IN_S = 300


def _token_store(*, create: bool) -> OAuthStore:
    folder = environment.home() / "mcp-auth"
    if create:
        make_private_folder(folder)
    return FileOAuthStore(folder, encryption_key=None) if folder.is_dir() else InMemoryOAuthStore()


def takes_oauth(spec: ServerSpec) -> bool:
    address = urlsplit(spec.url)
    is_safe = address.scheme == "https" or address.hostname in ("localhost", "127.0.0.1", "::1")
    return is_safe and not any(name.lower() == "authorization" for name in spec.headers)


def auth_for(spec: ServerSpec, show_address: Callable[[str], None] | None = None) -> UserAuth:
    """With `show_address` it signs in if need be. Without, it only uses and renews the tokens that there are."""

    async def open_url(address: str) -> None:
        assert show_address
        show_address(address)
        _open_browser(address)

    app = OAuthApp(
        "wakeline",
        store=_token_store(create=bool(show_address)),
        authorization_handler=partial(authorize_in_browser, open_url=open_url, timeout=SIGN_IN_S)
        if show_address
        else None,
        http_client_factory=lambda: httpx2.AsyncClient(transport=async_transport(httpx2), timeout=30),
    )
    return app.auth(spec.url, user_id="local")


def _open_browser(address: str) -> None:
    """Not by `webbrowser`, which may start a text browser on our terminal."""
    desktop = (
        "open" if sys.platform == "darwin" else "xdg-open" * any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    )
    with suppress(OSError, ValueError):
        words = shlex.split(os.environ.get("BROWSER", "").partition(os.pathsep)[0].replace("%s", "") or desktop)
        if words and shutil.which(words[0]):
            quiet = subprocess.DEVNULL
            browser = subprocess.Popen(
                [*words, address], stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
            )
            threading.Thread(target=browser.wait, daemon=True).start()
