"""The link to the web app, and its QR code."""

from collections.abc import Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll

from wakeline.core.qr import qr_lines
from wakeline.core.web_address import WebLink
from wakeline.tui.input.clipboard import Copy
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.controls import plain_text

_ONLY_HERE = "Only this machine can reach it. For a phone: /web --host 0.0.0.0."
_ADVICE = "Whoever has the link can run commands here. It works until you quit, or until /web off."


class WebScreen(Dialog[None]):
    BUTTONS: ClassVar[Mapping[str, str]] = {"c": "Copy the link"}

    def __init__(self, link: WebLink) -> None:
        super().__init__(link.pairing_url, size="link")
        self._link = link

    def body(self) -> ComposeResult:
        link = self._link
        with VerticalScroll(), Horizontal(id="pairing"):
            yield plain_text("\n".join(qr_lines(link.pairing_url)), "qr")
            paragraphs = ["Open the link or scan the code to see and steer this session.", _ADVICE]
            if link.fingerprint:
                paragraphs.append(f"If the browser asks about the certificate, its SHA-256 is {link.fingerprint}")
            if not link.reachable:
                paragraphs.append(_ONLY_HERE)
            yield plain_text("\n\n".join(paragraphs), "words")

    def press_button(self, key: str) -> None:
        self.post_message(Copy(self._link.pairing_url))
