"""All that the user has said, word for word, for a model that does not see the conversation itself."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from wakeline.core import events as e
from wakeline.core.events import UserWords
from wakeline.core.text import count, to_json
from wakeline.core.tokens import clipped, text_bytes

_FRAME_BYTES = 35  # This allows for the line that introduces each.
_SHORTEST_BYTES = 300  # Nothing is shortened to less than this.
_LONGEST_SUBJECT_BYTES = 1000  # The subject is the call or the plan that the user answered.


def words_in(records: Iterable[e.Record]) -> Iterator[UserWords]:
    """Yield the user's messages, answers, refusals, edits and commands in order, each with what it responds to."""
    asked: dict[str, e.ApprovalRequested | e.QuestionAsked] = {}
    for record in records:
        match event := record.event:
            case e.MessageSent(text=text) | e.MessageDelivered(text=text):
                yield UserWords(text)
            case e.ApprovalRequested() | e.QuestionAsked():
                asked[event.call_id] = event
            case e.CallFinished(outcome="ok") if isinstance(question := asked.get(event.call_id), e.QuestionAsked):
                yield UserWords(event.output, f"The user was asked: {_subject(question)}\nThey answered:")
            case e.CallDecided(allowed=False, by="user"):
                yield UserWords(event.detail, f"The user refused this: {_subject(asked.get(event.call_id))}")
            case e.CallEdited(call=call, by="user"):
                occasion = f"The user edited this: {_subject(asked.get(call.id))}\nIts arguments became:"
                yield UserWords(to_json(call.arguments), occasion)
            case e.FindingDecided(decision="dismissed"):
                yield UserWords(str(event.finding), "The user dismissed this finding of a review:")
            case e.CommandTyped(call=call, check=False):
                yield UserWords(str(call.arguments.get("command")), "The user ran this command themselves:")


def _subject(asked: e.ApprovalRequested | e.QuestionAsked | None) -> str:
    if isinstance(asked, e.QuestionAsked):
        return f"{asked.question} ({' / '.join(asked.choices)})" if asked.choices else asked.question
    if asked is None:
        return "a call whose record was lost"
    subject = f"{asked.summary}\n{asked.preview}" if asked.effect == "plan" else asked.summary
    return clipped(subject, _LONGEST_SUBJECT_BYTES)


def words_bytes(words: Iterable[UserWords]) -> int:
    return sum(text_bytes(entry.text) + text_bytes(entry.occasion) + _FRAME_BYTES for entry in words)


def fit_words(words: Sequence[UserWords], room_bytes: int) -> list[UserWords]:
    """Return the words whole if they fit.

    Otherwise the longest lose their middles, since those are mostly pasted logs and files. If that is not enough, the
    oldest after the first are left out. Either loss is marked in the text.
    """
    kept = list(words)
    if words_bytes(kept) <= room_bytes:
        return kept

    least_bytes = [words_bytes([_shortened(entry, _SHORTEST_BYTES)]) for entry in kept]
    excess_bytes = sum(least_bytes) - room_bytes
    left_out = 0
    while excess_bytes > 0 and left_out < len(kept) - 2:  # The first and the last always stay.
        left_out += 1
        excess_bytes -= least_bytes[left_out]
    del kept[1 : 1 + left_out]

    # Short ones stay whole, and the long share what those leave.
    bytes_left = room_bytes - words_bytes(replace(entry, text="") for entry in kept)
    shortest_first = sorted(range(len(kept)), key=lambda index: text_bytes(kept[index].text))
    for done, index in enumerate(shortest_first):
        kept[index] = _shortened(kept[index], max(bytes_left // (len(kept) - done), _SHORTEST_BYTES))
        bytes_left -= text_bytes(kept[index].text)
    if left_out:
        kept.insert(1, UserWords("", f"[Left out here for lack of room: {count(left_out, 'message')} of the user's.]"))
    return kept


def _shortened(words: UserWords, most_bytes: int) -> UserWords:
    return replace(words, text=clipped(words.text, most_bytes))
