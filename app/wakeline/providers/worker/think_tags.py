"""Telling reasoning from the answer when a model writes it inline, between <think> tags."""

import re
from typing import Literal

from wakeline.core.live import ReplyGrew

_OPEN, _CLOSE = "<think>", "</think>"
_CLOSED_CODE = re.compile(r"(?ms:^ *(```+|~~~+)[^`\n]*\n.*?^ *\1)|(?<!`)(`+)(?!`)[^\n]+?(?<!`)\2(?!`)")
# After one of these, a closing tag belongs to a code block, to an example with both tags, or to a call's arguments.
_OPENS_OTHER_TEXT = re.compile(r"(?m)^ *(```|~~~)|<think>|<tool_call>|<function=")
_ENDS_A_SENTENCE = re.compile(r"[^\d\s][.!?。！？] +$")
_MOST_MENTIONS = 20  # Each is judged by all the text before it, so there must be an end to them.


class ThinkTags:
    """Splits a streamed reply into its reasoning and its answer.

    An opening tag counts only at the start of the reply. Some chat templates supply that tag themselves, so a reply
    without one is passed on as the answer until a closing tag shows that it was reasoning.
    """

    def __init__(self) -> None:
        self._phase: Literal["opening", "thinking", "unsure", "closed", "answering"] = "opening"
        self._held = ""  # may turn out to be a tag
        self._passed_on: list[str] = []  # while it was unsure
        self._mentions = 0
        self.expects_lone_tag = True

    def feed(self, piece: str) -> ReplyGrew:
        text, self._held = self._held + piece, ""
        if self._phase == "opening":
            if text.lstrip().startswith(_OPEN):
                self._phase, text = "thinking", text.lstrip().removeprefix(_OPEN)
            elif _OPEN.startswith(text.lstrip()):
                self._held, text = text, ""
            else:
                self._phase = "unsure" if self.expects_lone_tag else "answering"
        if self._phase == "unsure":
            return self._look_for_lone_tag(text)
        reasoning = ""
        if self._phase == "thinking":
            reasoning, closed, text = text.partition(_CLOSE)
            if closed:
                self._phase = "closed"
            else:
                reasoning = self._hold_start_of_tag(reasoning)
        return ReplyGrew(self._answer(text), reasoning)

    def flush(self) -> ReplyGrew:
        held, self._held = self._held, ""
        if self._phase == "thinking":
            return ReplyGrew(reasoning=held)
        if held.startswith(_CLOSE) and (reasoning := "".join(self._passed_on)).strip():
            return ReplyGrew(reasoning=reasoning, replaces=True)
        return ReplyGrew(held)

    def _answer(self, text: str) -> str:
        """Leave out the blank lines between the reasoning and the answer."""
        if self._phase == "closed" and (text := text.lstrip()):
            self._phase = "answering"
        return text

    def _hold_start_of_tag(self, text: str) -> str:
        start = text.rfind("<")
        if start >= 0 and _CLOSE.startswith(text[start:]):
            text, self._held = text[:start], text[start:]
        return text

    def _look_for_lone_tag(self, text: str) -> ReplyGrew:
        at = text.find(_CLOSE)
        while at >= 0 and self._mentions < _MOST_MENTIONS:
            before, after = "".join(self._passed_on) + text[:at], text[at + len(_CLOSE) :]
            if _may_be_whole_reasoning(before):
                if after in ("", " "):  # What follows will tell.
                    self._passed_on.append(text[:at])
                    self._held = text[at:]
                    return ReplyGrew(text[:at])
                if _begins_an_answer(before, after):
                    self._phase = "closed"
                    return ReplyGrew(self._answer(after), before, replaces=True)
            self._mentions += 1
            at = text.find(_CLOSE, at + 1)
        if not text.endswith(_CLOSE):
            text = self._hold_start_of_tag(text)
        self._passed_on.append(text)
        return ReplyGrew(text)


def _may_be_whole_reasoning(before: str) -> bool:
    """Say whether a closing tag after this text stands apart, and not in code, a quotation or a sentence."""
    prose = _CLOSED_CODE.sub("code", before)
    line = prose.rpartition("\n")[2]
    if _OPENS_OTHER_TEXT.search(prose) or prose.rstrip().endswith(":"):
        return False
    if "`" in line or line.count('"') % 2 or line.count("**") % 2:
        return False
    if not line.strip():
        return len(line.expandtabs(4)) < 4  # More would make it a code block.
    if line[-1].isspace():
        return bool(_ENDS_A_SENTENCE.search(line))
    return line[-1] not in "([{<'\\|=“‘「"


def _begins_an_answer(before: str, after: str) -> bool:
    """Say whether the text after a closing tag starts afresh, and does not carry on a sentence about the tag."""
    first = after.removeprefix(" ")[0]
    if first in ",.;:)]}>":
        return False
    if after.startswith(" "):
        return not first.islower()
    # Chinese and Japanese put no spaces round a word in mid-sentence.
    neighbours = before[-1:] + first
    return not (len(neighbours) == 2 and all(each.isalpha() and not each.isascii() for each in neighbours))
