"""Ranking texts by how well they answer a query: by their words and, with an embeddings model, by their meaning."""

import asyncio
import math
import re
from array import array
from collections import Counter
from collections.abc import Sequence

from wakeline.config.models.names import choose_model
from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.live import Progress
from wakeline.core.text import count
from wakeline.core.values import Settings
from wakeline.engine.context.request_prefix import digest, warn_once
from wakeline.engine.model import budget_checks
from wakeline.engine.model.model_call import ReplyStream
from wakeline.engine.runtime import Runtime, ThreadRuntime
from wakeline.policy.budgets import BudgetSpentError, CommandOverBudgetError
from wakeline.providers.endpoint import endpoint_for
from wakeline.providers.protocol import Embed, ModelError, Vectors

_WORD = re.compile(r"[^\W_]+")
_SHORTEST_STEM = 4  # characters
_MOST_EMBEDDED_TEXTS = 1000
_TEXTS_PER_REQUEST = 64


async def rank(runtime: Runtime, query: str, texts: list[str], tags: Sequence[Sequence[str]]) -> list[str]:
    """Return the texts that match, best first. They are given oldest first, and `tags` has the tags of each."""
    rankings = [await asyncio.to_thread(_by_words, query, texts, tags)]
    model = runtime.setup.config.fields.roles.embeddings
    if texts and model:
        try:
            rankings.insert(0, await _by_meaning(runtime, model, query, texts[-_MOST_EMBEDDED_TEXTS:]))
        except (ModelError, UsageError, BudgetSpentError, CommandOverBudgetError) as error:
            warn_once(runtime, f"The search went by words alone, as {model} failed. {error}")
    # This is reciprocal rank fusion: first place in a ranking is worth 1/2, second place 1/3, and so on.
    scores: dict[str, float] = {}
    for ranking in rankings:
        for place, text in enumerate(ranking):
            scores[text] = scores.get(text, 0) + 1 / (place + 2)
    return sorted(scores, key=lambda text: -scores[text])


def _by_words(query: str, texts: list[str], tags: Sequence[Sequence[str]]) -> list[str]:
    """Rank by shared words. A rare word counts for more, the whole phrase for most, and the newer text wins a tie."""
    phrase = query.casefold()
    patterns = [_pattern_for(word) for word in set(_WORD.findall(phrase))]
    searched = [" ".join([text, *its_tags]).casefold() for text, its_tags in zip(texts, tags, strict=True)]
    matches = [[pattern for pattern in patterns if pattern.search(text)] for text in searched]
    texts_with = Counter(pattern for matching in matches for pattern in matching)
    scored = []
    for index, matching in enumerate(matches):
        score = sum(math.log(1 + len(texts) / texts_with[pattern]) for pattern in matching)
        if phrase in searched[index]:
            score = score * 2 if patterns else 1  # A query of symbols alone has no words to score.
        if score:
            scored.append((score, index))
    return [texts[index] for _, index in sorted(scored, reverse=True)]


def _pattern_for(word: str) -> re.Pattern[str]:
    """Match a short word only where it stands alone. A longer one may be the start or the stem of another."""
    if len(word) < _SHORTEST_STEM and word.isascii():
        return re.compile(rf"(?<![a-z0-9]){word}(?![a-z0-9])")
    return re.compile(word)


async def _by_meaning(parent: Runtime, model: str, query: str, texts: list[str]) -> list[str]:
    """Rank by the distance between embeddings, which are cached."""
    runtime = ThreadRuntime(parent, "embeddings")
    provider_only = Settings(provider=parent.state.settings.provider, base_url=parent.state.settings.base_url)
    settings = choose_model(provider_only, None, model, runtime.setup.config)
    cache = runtime.services.vectors
    keys = {text: digest(model + text) for text in (query, *texts)}
    missing = [text for text, key in keys.items() if key not in cache]
    for start in range(0, len(missing), _TEXTS_PER_REQUEST):
        batch = missing[start : start + _TEXTS_PER_REQUEST]
        reply = await _embed(runtime, settings, batch)
        for text, vector in zip(batch, reply.vectors, strict=True):
            length = math.hypot(*vector) or 1
            cache[keys[text]] = array("f", (value / length for value in vector)).tobytes()
    query_vector = array("f", cache[keys[query]])

    def distance(text: str) -> float:
        return math.dist(query_vector, array("f", cache[keys[text]]))

    return await asyncio.to_thread(sorted, texts, key=distance)


async def _embed(runtime: Runtime, settings: Settings, texts: list[str]) -> Vectors:
    """Ask for the embeddings of some texts, and record what that cost."""
    runtime.show(Progress("Searching by meaning"))
    stream = ReplyStream(runtime)
    stream.model = settings.model_name
    masked = [runtime.journal.secrets.mask(text) for text in texts]
    request = Embed(endpoint_for(settings, runtime.setup.config), masked)
    async with budget_checks.allowance(runtime, request):
        reply = await runtime.services.worker.run(request, Vectors, stream.on_news)
    budget_checks.count_between_turns(runtime, reply.usage)
    runtime.append(e.ModelReplied(settings.model_name, count(len(texts), "vector"), usage=reply.usage))
    return reply
