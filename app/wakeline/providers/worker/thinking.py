"""Telling reasoning from the answer when a model writes it inline, between <think> tags."""

from wakeline.core.live import ReplyGrew

_OPEN, _CLOSE = "<think>", "</think>"


class ThinkTags:
    """Only a tag that opens the reply counts: later on, the model is talking about tags."""

    def __init__(self) -> None:
        self._phase = "opening"
        self._held = ""  # may turn out to be the start of a tag

    def feed(self, piece: str) -> ReplyGrew:
        text, reasoning, self._held = self._held + piece, "", ""
        if self._phase == "opening":
            if text.lstrip().startswith(_OPEN):
                self._phase, text = "thinking", text.lstrip().removeprefix(_OPEN)
            elif _OPEN.startswith(text.lstrip()):
                self._held, text = text, ""
            else:
                self._phase = "answering"
        if self._phase == "thinking":
            reasoning, closed, text = text.partition(_CLOSE)
            if closed:
                self._phase = "closed"
            elif (start := reasoning.rfind("<")) >= 0 and _CLOSE.startswith(reasoning[start:]):
                reasoning, self._held = reasoning[:start], reasoning[start:]
        if self._phase == "closed" and (text := text.lstrip()):
            self._phase = "answering"
        return ReplyGrew(text, reasoning)

    def flush(self) -> ReplyGrew:
        held, self._held = self._held, ""
        return ReplyGrew(reasoning=held) if self._phase == "thinking" else ReplyGrew(held)
