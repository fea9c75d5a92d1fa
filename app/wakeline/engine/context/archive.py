"""Finding again what compaction archived, and the notes that the user kept: by words, or by meaning."""

import asyncio
import math
import re
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from wakeline.config.models.names import choose_model
from wakeline.core import events as e
from wakeline.core.errors import ToolError, UsageError
from wakeline.core.live import Progress
from wakeline.core.text import count
from wakeline.core.values import Note, Settings
from wakeline.engine.context.originals import original_records
from wakeline.engine.context.request_prefix import digest, warn_once
from wakeline.engine.context.steps import step_text, steps_of
from wakeline.engine.model import budget_checks
from wakeline.engine.model.model_call import Stream
from wakeline.engine.runtime import Runtime, ThreadRuntime
from wakeline.policy.budgets import BudgetSpentError, CommandOverBudgetError
from wakeline.providers.endpoint import endpoint_for
from wakeline.providers.protocol import Embed, ModelError, Vectors
from wakeline.tools.builtin.recall_memory import RECALL_MEMORY

_PASSAGE = re.compile(r".{1,1200}(?:\n|\Z)|.{1,1200}\s|.{1200}", re.DOTALL)  # ends with a line or a word if it can
_WORD = re.compile(r"[^\W_]+")
_MOST_EMBEDDED = 1000
_BATCH = 64


@dataclass(frozen=True, slots=True)
class Span:
    event: e.ConversationCompacted | e.ResultsDropped
    time: str
    records: list[e.Record]

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, map(step_text, steps_of(self.records))))


@dataclass(frozen=True, slots=True)
class Passage:
    source: str
    time: str
    text: str
    tags: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"[{', '.join([self.source, self.time[:10], *self.tags])}]\n{self.text.strip()}"


async def spans(runtime: Runtime) -> list[Span]:
    """Give those since the conversation was last cleared."""
    if not runtime.state.spans:
        return []
    records = [record for record in await original_records(runtime) if record.thread == runtime.thread]
    seqs = [record.seq for record in records]
    return [
        Span(event, record.time, records[bisect_left(seqs, event.first) : bisect_left(seqs, event.last + 1)])
        for record in records
        if isinstance(event := record.event, e.ConversationCompacted | e.ResultsDropped)
    ]


async def span_numbered(runtime: Runtime, number: int) -> Span:
    known = await spans(runtime)
    if found := next((span for span in known if span.event.span == number), None):
        return found
    raise UsageError(f"There is no span {number}. This conversation has {count(len(known), 'span')}.")


def notes(runtime: Runtime) -> list[Note]:
    journal, found = runtime.journal, list(runtime.journal.state.notes)
    for place in (runtime.memory_key, ""):
        try:
            found += journal.memory_store.read(Note, place) or ()
        except UsageError as error:
            warn_once(runtime, str(error))
    return sorted(found, key=lambda note: note.time)


def moment(text: str, *, end_of_day: bool) -> datetime:
    """A bound of a search."""
    try:
        return datetime.fromisoformat(text + "T23:59:59.999" * (end_of_day and len(text) == 10)).astimezone()
    except (ValueError, OverflowError):
        raise UsageError(f"Give a date such as 2026-03-01, or 2026-03-01T14:30, not {text!r}.") from None


def cut_up(source: str, time: str, text: str, tags: tuple[str, ...] = ()) -> list[Passage]:
    return [Passage(source, time, piece, tags) for piece in _PASSAGE.findall(text) if piece.strip()]


def passages_of(found: Sequence[Span], kept: Sequence[Note] = ()) -> list[Passage]:
    """Oldest first, and notes last."""
    passages = []
    for span in found:
        for step in steps_of(span.records):
            # What an earlier search turned up would only be found again.
            if not any(getattr(record.event, "tool", "") == RECALL_MEMORY.name for record in step):
                passages += cut_up(f"span {span.event.span}", step[0].time, step_text(step))
    return passages + [each for note in kept for each in cut_up(f"{note.scope} note", note.time, note.text, note.tags)]


async def search(runtime: Runtime, query: str, passages: list[Passage]) -> list[Passage]:
    """Best first."""
    passages = list({each.text: each for each in passages}.values())
    rankings = [await asyncio.to_thread(_by_words, query, passages)]
    if passages and (model := runtime.setup.config.fields.roles.embeddings):
        try:
            rankings.insert(0, await _by_meaning(runtime, model, query, passages[-_MOST_EMBEDDED:]))
        except (ModelError, UsageError, BudgetSpentError, CommandOverBudgetError) as error:
            warn_once(runtime, f"The search went by words alone, as {model} failed. {error}")
    scores: dict[Passage, float] = {}
    for ranking in rankings:
        for place, passage in enumerate(ranking):
            scores[passage] = scores.get(passage, 0) + 1 / (place + 2)
    return sorted(scores, key=lambda passage: -scores[passage])


def _by_words(query: str, passages: list[Passage]) -> list[Passage]:
    """A rare word counts for more than a common one, the whole phrase for most, and the newer wins a tie."""
    phrase, words = query.casefold(), set(_WORD.findall(query.casefold()))
    texts = [" ".join([each.text, *each.tags]).casefold() for each in passages]
    # A short word must stand alone; a longer one may be the start or the stem of another.
    patterns = [
        re.compile(rf"(?<![a-z0-9]){word}(?![a-z0-9])" if len(word) < 4 and word.isascii() else word) for word in words
    ]
    hits = [[pattern for pattern in patterns if pattern.search(text)] for text in texts]
    spread = Counter(pattern for found in hits for pattern in found)
    scores = [
        (sum(math.log(1 + len(texts) / spread[pattern]) for pattern in found) or (not words and phrase in text))
        * (1 + (phrase in text))
        for found, text in zip(hits, texts, strict=True)
    ]
    return [passages[at] for score, at in sorted(zip(scores, range(len(scores)), strict=True), reverse=True) if score]


async def _by_meaning(lead: Runtime, model: str, query: str, passages: list[Passage]) -> list[Passage]:
    runtime, own = ThreadRuntime(lead, "embeddings"), lead.state.settings
    settings = choose_model(Settings(own.provider, "", own.base_url), None, model, runtime.setup.config)
    keys = {text: digest(model + text) for text in (query, *(each.text for each in passages))}
    missing = [text for text, key in keys.items() if key not in runtime.services.vectors]
    for start in range(0, len(missing), _BATCH):
        runtime.show(Progress("Searching by meaning"))
        batch, stream = missing[start : start + _BATCH], Stream(runtime)
        stream.model = settings.model_name
        texts = [runtime.journal.secrets.mask(text) for text in batch]
        request = Embed(endpoint_for(settings, runtime.setup.config), texts)
        async with budget_checks.allowance(runtime, request):
            reply = await runtime.services.worker.run(request, Vectors, stream.on_news)
        budget_checks.count_between_turns(runtime, reply.usage)
        runtime.append(e.ModelReplied(settings.model_name, count(len(batch), "vector"), usage=reply.usage))
        for text, vector in zip(batch, reply.vectors, strict=True):
            length = math.hypot(*vector) or 1
            runtime.services.vectors[keys[text]] = array("f", (value / length for value in vector)).tobytes()
    wanted = array("f", runtime.services.vectors[keys[query]])

    def distance(passage: Passage) -> float:
        return math.dist(wanted, array("f", runtime.services.vectors[keys[passage.text]]))

    return await asyncio.to_thread(sorted, passages, key=distance)


async def recall(runtime: Runtime, query: str, number: int | None, offset: int, room: int) -> str:
    """For the model."""
    try:
        found = await spans(runtime) if number is None else [await span_numbered(runtime, number)]
    except UsageError as error:
        raise ToolError(str(error)) from None
    if not query:
        return _page(found[0].text, offset, room)
    for event in (record.event for span in found for record in span.records):
        if isinstance(event, e.CallFinished) and event.call_id == query:  # as the line for a dropped result advises
            return _page(event.output, offset, room)
    passages = await asyncio.to_thread(passages_of, found, notes(runtime) if number is None else [])
    texts = [str(passage) for passage in (await search(runtime, query, passages))[:8]]
    fitting = [text for at, text in enumerate(texts) if not at or sum(map(len, texts[: at + 1])) <= room]
    return "\n\n".join(fitting) or "Nothing was found. Try other words."


def _page(text: str, offset: int, room: int) -> str:
    end = offset + room
    page = text[offset:end] or "The text ends before that offset."
    if len(text) > end:
        return f"{page}\n[{len(text) - end:,} more characters. For them make the same call with offset={end}.]"
    return page
