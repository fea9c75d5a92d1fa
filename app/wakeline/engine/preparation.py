"""Keeping the start of every request, the system prompt and tools, the same for as long as it can be."""

import hashlib
from dataclasses import replace

from wakeline.core import events as e
from wakeline.core.live import Progress
from wakeline.core.values import Profile
from wakeline.engine.instructions import load_instructions
from wakeline.engine.prompt import surroundings, system_prompt
from wakeline.engine.runtime import Runtime
from wakeline.providers.endpoint import Endpoint
from wakeline.providers.profile import find_profile


def warn_once(runtime: Runtime, text: str) -> None:
    notice = runtime.journal.secrets.mask_all(e.NoticeShown(text, "warning"))
    if not any(record.event == notice for record in reversed(runtime.journal.state.history)):
        runtime.journal.append(notice)


async def learn_profile(runtime: Runtime, endpoint: Endpoint) -> Profile:
    journal = runtime.journal
    known = journal.state.prepared.profile if journal.state.prepared else None
    if known and runtime.model_answered:
        return known

    def on_news(news: object) -> None:
        if isinstance(news, e.NoticeShown):
            journal.append(news)
        elif isinstance(news, Progress):
            journal.show(news)

    profile, warnings = await find_profile(endpoint, journal.state.settings.max_tokens, runtime.worker, on_news)
    for warning in warnings:
        warn_once(runtime, warning)
    if known:  # What the server has refused once stays ruled out, unless config says otherwise.
        profile = Profile(
            profile.window,
            endpoint.declared.get("nativeTools", profile.native_tools and known.native_tools),
            endpoint.declared.get("vision", profile.vision and known.vision),
            False if known.reasoning is False else profile.reasoning,
        )
    return profile


def prepare(runtime: Runtime, profile: Profile) -> None:
    """A new profile or set of tools means a new system prompt. Any other news is appended, so that caches still hit."""
    journal, prepared = runtime.journal, runtime.journal.state.prepared
    instructions, warnings = load_instructions(runtime.workspace, profile.window)
    for warning in warnings:
        warn_once(runtime, warning)
    digest = hashlib.sha256(instructions.encode(errors="replace")).hexdigest()[:12] if instructions else ""
    facts = surroundings(runtime.workspace)
    if not prepared or (prepared.profile, prepared.tools) != (profile, tuple(runtime.tools)):
        system = system_prompt(profile, runtime.tools.values(), runtime.workspace, instructions)
        journal.append(e.ModelPrepared(profile, system, tuple(runtime.tools), facts, digest))
        return
    told = _as_last_told(runtime, prepared)
    if told.surroundings != journal.secrets.mask(facts):
        journal.append(e.NoteAdded("surroundings", f"These have changed.\n{facts}", facts))
    if told.instructions != digest:
        text = f"AGENTS.md has changed. These instructions replace the earlier ones.\n{instructions or '(none)'}"
        journal.append(e.NoteAdded("instructions", text, digest))


def _as_last_told(runtime: Runtime, prepared: e.ModelPrepared) -> e.ModelPrepared:
    news: dict[str, str] = {}
    for record in reversed(runtime.journal.state.history):
        if record.event is prepared:
            break
        if isinstance(record.event, e.NoteAdded):
            news.setdefault(record.event.kind, record.event.basis)
    return replace(
        prepared,
        surroundings=news.get("surroundings", prepared.surroundings),
        instructions=news.get("instructions", prepared.instructions),
    )
