"""Keeping the start of every request, the system prompt and tools, the same for as long as it can be."""

import hashlib

from wakeline.core import events as e
from wakeline.core.live import Progress
from wakeline.core.values import Profile
from wakeline.engine.call_styles.choice import style_for
from wakeline.engine.calls.mcp_tools import fitted
from wakeline.engine.context.instructions import load_instructions
from wakeline.engine.context.prompt import offered_tools, skill_list, surroundings, system_prompt, whereabouts
from wakeline.engine.runtime import Runtime
from wakeline.providers.endpoint import Endpoint
from wakeline.providers.profile import find_profile


def warn_once(runtime: Runtime, text: str) -> None:
    notice = runtime.journal.secrets.mask_all(e.NoticeShown(text, "warning"))
    state = runtime.journal.state
    if not any(record.event == notice for record in (*state.archived, *reversed(state.history))):
        runtime.journal.append(notice)


async def learn_profile(runtime: Runtime, endpoint: Endpoint) -> Profile:
    known = runtime.known.profile if runtime.known else None
    if known and runtime.local.model_answered:
        return known

    def on_news(news: object) -> None:
        if isinstance(news, e.NoticeShown):
            runtime.append(news)
        elif isinstance(news, Progress):
            runtime.show(news)

    profile, warnings = await find_profile(
        endpoint, runtime.state.settings.max_tokens, runtime.services.worker, on_news
    )
    for warning in warnings:
        warn_once(runtime, warning)
    if known:  # What the server has refused once stays ruled out, unless config says otherwise.
        profile = Profile(
            profile.window,
            endpoint.declared.get("nativeTools", profile.native_tools and known.native_tools),
            endpoint.declared.get("vision", profile.vision and known.vision),
            False if known.reasoning is False else profile.reasoning,
            is_ollama=profile.is_ollama or known.is_ollama,
        )
    return profile


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12] if text else ""


def prepare(runtime: Runtime, profile: Profile) -> None:
    """A new profile, agent or set of tools means a new system prompt. Other news is appended, so caches still hit."""
    prepared, offered = runtime.state.prepared, offered_tools(runtime, profile)
    offered, foreign, warning = fitted(runtime, profile, offered, brief=style_for(profile).wording.brief)
    voice = digest(f"{runtime.agent.name} {runtime.state.settings.system_prompt} {whereabouts(runtime)} {foreign}")
    if not prepared or (prepared.profile, prepared.tools, prepared.voice) != (profile, offered, voice):
        instructions, _ = load_instructions(runtime.workspace, profile.window, runtime.setup.rules)
        system = system_prompt(runtime, profile, offered, instructions)
        sources = surroundings(runtime.workspace), digest(instructions), digest(skill_list(runtime, profile))
        runtime.append(e.ModelPrepared(profile, system, offered, *sources, voice, foreign))
        if warning:
            warn_once(runtime, warning)
