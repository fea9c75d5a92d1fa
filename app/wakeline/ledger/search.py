"""Searching what was said in a session, by scanning its ledger.

Most of a ledger is requests and tool results. Their lines are passed over by how they begin, and of the other lines
only those that hold a word of the phrase are parsed. That is quick enough for no index of words to be kept.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wakeline.core import events as e
from wakeline.core.codec import NewerFormatError
from wakeline.core.phrases import Snippet, find_phrase, folded
from wakeline.core.secrets import Secrets
from wakeline.core.text import to_json
from wakeline.ledger.lines import records_in

# This matches the start of each line for which `_words_of` can have something.
_MAY_HOLD_WORDS = re.compile(
    rb'\{"seq":\d+,"time":"[^"]*+","type":"(?:'
    rb'model_replied","v":\d+,(?:"thread":"[^"]*+",)?"model":"[^"]*+","text":"[^"]'
    rb'|call_finished","v":\d+,(?:"thread":"[^"]*+",)?"call_id":"[^"]*+","tool":"ask_user"'
    rb'|call_decided","v":\d+,(?:"thread":"[^"]*+",)?"call_id":"[^"]*+","allowed":false,"by":"user"'
    rb"|message_sent|message_queued|reply_cut|flow_finished|question_asked|command_typed|subagent_started"
    rb"|session_renamed|message_delivered)"
)
_BUFFER_BYTES = 128 * 1024


@dataclass(frozen=True, slots=True)
class Hit:
    """This is the first place in a session where a phrase was said."""

    session_id: str
    seq: int
    snippet: Snippet


def search_ledger(path: Path, phrase: str, secrets: Callable[[], Secrets]) -> Hit | None:
    """Find a phrase, which must not be blank. A ledger that has gone, or cannot be read, holds none.

    `secrets` gives what is masked now, which may be more than when the line was stored. It is called only for a match.
    """
    # A line break may stand between two words, so only a single word is sure to be in the line as it is.
    longest_word = max(phrase.split(), key=len)
    as_stored = folded(to_json(longest_word)[1:-1])
    with suppress(OSError, NewerFormatError), path.open("rb", buffering=_BUFFER_BYTES) as file:
        for line in filter(_MAY_HOLD_WORDS.match, file):
            if as_stored not in folded(line.decode(errors="replace")):
                continue
            for record in records_in(line):
                if isinstance(record, e.Record) and (snippet := _find_masked(phrase, _words_of(record.event), secrets)):
                    return Hit(path.parent.name, record.seq, snippet)
    return None


def _find_masked(phrase: str, words: str, secrets: Callable[[], Secrets]) -> Snippet | None:
    snippet = find_phrase(phrase, words)
    if not snippet:
        return None
    masked = secrets().mask(words)  # All of it is masked, since a snippet may end in the middle of a secret.
    return snippet if masked == words else find_phrase(phrase, masked)


def _words_of(event: e.Event) -> str:
    """Return what the user or a model said in an event."""
    match event:
        case e.MessageSent() | e.MessageQueued() | e.MessageDelivered() | e.ModelReplied() | e.ReplyCut():
            return event.text
        case e.QuestionAsked():
            return event.question
        case e.CallFinished(tool="ask_user", outcome="ok"):
            return event.output
        case e.CallDecided(allowed=False, by="user"):
            return event.detail
        case e.CommandTyped(check=False):
            return f"!{event.call.arguments.get('command', '')}"
        case e.SubagentStarted():
            return event.task
        case e.FlowFinished():
            return event.answer
        case e.SessionRenamed():
            return event.name
    return ""
