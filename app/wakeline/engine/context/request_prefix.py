"""Keeping the start of every request, the system prompt and tools, the same for as long as it can be."""

import asyncio
import hashlib
from dataclasses import dataclass, replace

from wakeline.core import events as e
from wakeline.core.live import Progress
from wakeline.core.values import Json, Profile
from wakeline.engine.call_styles.choice import style_for
from wakeline.engine.calls.mcp_tools import fit_tools
from wakeline.engine.context.instructions import load_instructions
from wakeline.engine.context.prompt import offered_tools, skill_list, surroundings, system_prompt, where_tools_work
from wakeline.engine.runtime import Runtime
from wakeline.providers.endpoint import Endpoint
from wakeline.providers.profile import find_profile


@dataclass(frozen=True, slots=True)
class _Offer:
    """The tools that a request would offer now."""

    tools: tuple[str, ...]
    mcp_schemas: tuple[Json, ...]
    warning: str
    fingerprint: str  # It changes with anything else that calls for a new system prompt.


def warn_once(runtime: Runtime, text: str) -> None:
    """Show a warning, unless the conversation already has the same one."""
    notice = runtime.journal.secrets.mask_all(e.NoticeShown(text, "warning"))
    state = runtime.journal.state
    if runtime.is_replay:  # It is shown with the reply, and the conversation stays as it is.
        runtime.append(notice)
    elif not any(record.event == notice for record in (*state.archived, *reversed(state.history))):
        runtime.journal.append(notice)


async def learn_profile(runtime: Runtime, endpoint: Endpoint) -> Profile:
    """Find out what the model can do. Once it has answered, what is known of it is not asked again."""
    known = runtime.known.profile if runtime.known else None
    if known and runtime.local.model_answered:
        return known

    def on_news(news: object) -> None:
        if isinstance(news, e.NoticeShown):
            runtime.append(news)
        elif isinstance(news, Progress):
            runtime.show(news)

    profile, warnings = await find_profile(
        endpoint, runtime.state.settings_in_use.max_tokens, runtime.services.worker, on_news
    )
    for warning in warnings:
        warn_once(runtime, warning)
    if known:  # What the server has refused once stays ruled out, unless config says otherwise.
        profile = replace(
            profile,
            native_tools=endpoint.declared.get("nativeTools", profile.native_tools and known.native_tools),
            vision=endpoint.declared.get("vision", profile.vision and known.vision),
            reasoning=False if known.reasoning is False else profile.reasoning,
            is_ollama=profile.is_ollama or known.is_ollama,
        )
    return profile


def digest(text: str) -> str:
    """Return a short hash of a text, or "" for an empty one."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12] if text else ""


async def prepare(runtime: Runtime, profile: Profile) -> bool:
    """Make a new system prompt if the profile, the agent or the set of tools has changed.

    Any other change reaches the model as a note at the end of the conversation, so that providers' caches still hit.
    Return False, having made none, if the model was changed while files were being read.
    """
    if _is_up_to_date(runtime, profile):
        return True
    settings = runtime.state.settings_in_use
    workspace = runtime.workspace

    def read() -> tuple[str, str]:
        instructions, _ = load_instructions(workspace, profile.window, runtime.setup.rules)
        return instructions, surroundings(workspace)

    instructions, facts = await asyncio.to_thread(read)
    if runtime.state.settings_in_use != settings and not runtime.state.prepared:
        return False
    offer = _offer(runtime, profile)
    event = e.ModelPrepared(
        profile=profile,
        system=system_prompt(runtime, profile, offered=offer.tools, instructions=instructions, facts=facts),
        tools=offer.tools,
        surroundings=facts,
        instructions=digest(instructions),
        skills=digest(skill_list(runtime, profile)),
        voice=offer.fingerprint,
        foreign=offer.mcp_schemas,
    )
    runtime.append(event)
    if offer.warning:
        warn_once(runtime, offer.warning)
    return True


def _is_up_to_date(runtime: Runtime, profile: Profile) -> bool:
    prepared = runtime.state.prepared
    if not prepared or prepared.profile != profile:
        return False
    offer = _offer(runtime, profile)
    return prepared.tools == offer.tools and prepared.voice == offer.fingerprint


def _offer(runtime: Runtime, profile: Profile) -> _Offer:
    brief = style_for(profile).wording.brief
    tools, mcp_schemas, warning = fit_tools(runtime, profile, offered_tools(runtime, profile), brief=brief)
    own_prompt = runtime.state.settings.system_prompt
    fingerprint = digest(f"{runtime.agent.name} {own_prompt} {where_tools_work(runtime)} {mcp_schemas}")
    return _Offer(tools=tools, mcp_schemas=mcp_schemas, warning=warning, fingerprint=fingerprint)
