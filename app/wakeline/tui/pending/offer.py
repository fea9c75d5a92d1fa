"""The panel for a yes-or-no question that wakeline itself asks, such as whether to trust a folder."""

from concurrent.futures import Future

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.message import Message

from wakeline.core.confirmation import Offer
from wakeline.core.text import revealed
from wakeline.tui.drawing.text import draw_text
from wakeline.tui.pending.panel import Panel
from wakeline.tui.widgets.controls import Choice, plain_text


class OfferPanel(Panel):
    class Settled(Message):
        pass

    def __init__(self, offer: Offer, choice: "Future[bool]") -> None:
        super().__init__()
        self._offer = offer
        self._choice = choice

    def compose(self) -> ComposeResult:
        yield plain_text(revealed(self._offer.title, inline=True), "title")
        yield from self.compose_preview(lambda width, _: draw_text(revealed(self._offer.detail), width))
        with Horizontal(classes="choices"):
            yield Choice("y", self._offer.yes)
            yield Choice("n", self._offer.no)

    def choose(self, key: str) -> None:
        agrees = key == "y"
        if self._choice.done() or (agrees and not self.may_agree()):
            return
        self.post_message(self.Settled())
        self._choice.set_result(agrees)
