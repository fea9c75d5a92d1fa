"""Searching what was said in a session, by scanning its ledger.

Most of a ledger is requests and tool results. Their lines are passed over by how they begin, and of the other lines
only those that hold a word of the phrase are parsed. That is quick enough for no index of words to be kept.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wakeline.core import events as e
from wakeline.core.codec import NewerFormatError
from wakeline.core.phrases import Snippet, find_phrase, folded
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


def search_ledger(path: Path, phrase: str) -> Hit | None:
    """Find a phrase, which must not be blank. A ledger that has gone, or cannot be read, holds none."""
    # A line break may stand between two words, so only a single word is sure to be in the line as it is.
    longest_word = max(phrase.split(), key=len)
    as_stored = folded(to_json(longest_word)[1:-1])
    with suppress(OSError, NewerFormatError), path.open("rb", buffering=_BUFFER_BYTES) as file:
        for line in filter(_MAY_HOLD_WORDS.match, file):
            if as_stored not in folded(line.decode(errors="replace")):
                continue
            for record in records_in(line):
                if isinstance(record, e.Record) and (snippet := find_phrase(phrase, _words_of(record.event))):
                    return Hit(path.parent.name, record.seq, snippet)
    return None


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
