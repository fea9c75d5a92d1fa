"""Noticing a reply that repeats itself without end.

Repetition alone proves nothing, since a matrix of zeros repeats as much as any loop. What differs is that an answer
comes to an end, and that something called for it. So a reply may go on saying nothing new for a while, and for longer
the more reason there is: it is data and not prose, it copies from the conversation, or the user asked for that many.
"""

import re
from collections import Counter
from collections.abc import Sequence

from wakeline.core.values import Json

# How many characters may pass with nothing new in them.
_PROSE_ALLOWANCE = 20_000
_DATA_ALLOWANCE = 80_000
_LARGEST_ALLOWANCE = 400_000  # About the most that any model writes in one reply.
_COUNTING_FACTOR = 4  # Lines that differ in their numbers get this many times as much.
_AT_THE_LENGTH_LIMIT = 2000  # This is enough where the reply has shown that it does not end by itself.

_STALE_AFTER = 5  # occurrences of a passage
_LONGEST_PASSAGE = 400
# A line, in text or in a JSON string, or a sentence. Failing that, about 200 characters that end with a word.
_PASSAGE = re.compile(r".{0,199}?(?:\n|\\n|[.!?] |[。！？])|.{200,399}?\W|.{400}", re.DOTALL)
_NUMBER = re.compile(r"\d+")
_COLUMNS = re.compile(r"[|\t]|,\S")
_ASKED_COUNT = re.compile(r"\b(\d[\d,]{0,8})(?: ?[x×]| (?:[a-z-]+ ){0,2}(?!words)[a-z]{3,}s\b)", re.IGNORECASE)


class _StaleRun:
    """The passages at the end of a text that have all been seen several times before."""

    def __init__(self) -> None:
        self.seen: Counter[str] = Counter()
        self.passages: set[str] = set()
        self.characters = 0
        self.allowance = _PROSE_ALLOWANCE

    def add(self, passage: str, characters: int) -> None:
        self.seen[passage] += 1
        if self.seen[passage] > _STALE_AFTER:
            self.passages.add(passage)
            self.characters += characters
        else:
            self.passages, self.characters, self.allowance = set(), 0, _PROSE_ALLOWANCE


class RepetitionWatch:
    """Follows one part of a reply: its text, its reasoning or its calls. Each character is looked at once."""

    def __init__(self, messages: Sequence[Json], *, is_data: bool = False) -> None:
        self.is_endless = False
        self.fresh_characters = 0  # up to the end of the last passage that was new
        self._messages = messages
        self._is_data = is_data
        self._in_code_block = False
        self._unread = ""
        self._characters = 0
        self._exact, self._but_for_numbers = _StaleRun(), _StaleRun()

    def feed(self, text: str) -> None:
        text, at = self._unread + text, 0
        while len(text) - at >= _LONGEST_PASSAGE and not self.is_endless:
            passage = _PASSAGE.match(text, at)
            assert passage
            self._add(passage[0])
            at = passage.end()
        self._unread = text[at:]

    def reach_length_limit(self) -> None:
        """Take note that only the model's limit ended the reply."""
        runs = [self._exact, self._but_for_numbers] if self._is_prose(self._but_for_numbers) else [self._exact]
        self.is_endless |= any(run.characters > max(_AT_THE_LENGTH_LIMIT, self._asked_for(run)) for run in runs)

    def _add(self, text: str) -> None:
        passage = text.strip()
        if passage.startswith("```"):
            self._in_code_block = not self._in_code_block
        shape = _NUMBER.sub("0", passage)
        self._exact.add(passage, len(text))
        self._but_for_numbers.add(shape, len(text))
        self._characters += len(text)
        if self._but_for_numbers.seen[shape] == 1:
            self.fresh_characters = self._characters
        for run, factor in ((self._exact, 1), (self._but_for_numbers, _COUNTING_FACTOR)):
            if run.characters > run.allowance:  # Only now is it worth looking for a reason.
                usual = _PROSE_ALLOWANCE if self._is_prose(run) and not self._is_copied(run) else _DATA_ALLOWANCE
                run.allowance = min(max(usual * factor, self._asked_for(run)), _LARGEST_ALLOWANCE)
                self.is_endless |= run.characters > run.allowance

    def _is_prose(self, run: _StaleRun) -> bool:
        if self._is_data or self._in_code_block or any(map(_COLUMNS.search, run.passages)):
            return False
        printed = "".join("".join(run.passages).split())
        return sum(map(str.isalpha, printed)) >= 0.75 * len(printed)

    def _is_copied(self, run: _StaleRun) -> bool:
        longest = max(run.passages, key=len)
        given = (str(each["content"]) for each in self._messages if each["role"] in ("user", "tool"))
        return bool(longest) and any(longest in text for text in given)

    def _asked_for(self, run: _StaleRun) -> int:
        """Give the length of twice as many repeats as the user's latest messages ask for, as in "500 times"."""
        latest = [each["content"] for each in self._messages if each["role"] == "user"][-5:]
        found = _ASKED_COUNT.findall("\n".join(text for text in latest if isinstance(text, str)))
        times = max((int(number.replace(",", "")) for number in found), default=0)
        return 2 * times * sum(len(passage) + 1 for passage in run.passages)
