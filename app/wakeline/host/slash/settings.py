"""Commands that change what the session remembers."""

import asyncio
from dataclasses import replace

from wakeline.config.config import load_config
from wakeline.config.models.names import name_to_save
from wakeline.config.session_settings import parse_setting
from wakeline.core.modes import APPROVALS, EFFORTS, PLAN_MODE
from wakeline.engine.agents import AGENTS
from wakeline.engine.call_styles.choice import current_style
from wakeline.engine.model.fallback import end_fallback
from wakeline.host.display.model_text import fallback_remark
from wakeline.host.models.availability import survey
from wakeline.host.screens import EditSystemPrompt, FlashText, PickArgument, PickModel
from wakeline.host.session.destination import settings_for_model
from wakeline.host.session.session import Session
from wakeline.host.slash.arguments import (
    ON_OFF,
    flow_paths_in,
    parse_switch,
)
from wakeline.host.slash.callers import ANYONE, RemoteWithinWorkspace
from wakeline.host.slash.command import Command, Context, Result

_CACHING = {"auto": "Where the provider is known to take it", "on": "Send cache markers to any server", "off": ""}


async def change_setting(session: Session, name: str, value: object) -> None:
    """Set a field of Settings, as the user's own choice."""
    await session.configurator.choose(name, value)
    if name == "approvals":
        session.runtime.controls.all_approved = False
    # The new mode may allow the call that waits, or rule it out.
    bears_on_approval = name in ("approvals", "sandbox") or (name == "plan" and bool(value))
    if bears_on_approval and session.state.status == "waiting" and not session.work.is_running:
        await session.turns.resume()


def _choice_command(word: str, *, name: str, label: str, help: str, choices: dict[str, str]) -> Command:
    """Make the command /word, which shows the setting with that name or sets it to one of the choices."""

    async def run(context: Context, text: str) -> Result:
        session = context.session
        if text == "list":
            return Result("\n".join(f"{choice:<9}{meaning}".rstrip() for choice, meaning in choices.items()))
        if name == "effort" and text == "default":
            await change_setting(session, name, None)
        elif text:
            await change_setting(session, name, parse_setting(name, text, label))
        value = getattr(session.state.settings, name) or "default"
        return Result(f"{label}: {value}", screen=FlashText() if text else PickArgument(word, label, value))

    return Command(word, run, f"[{'|'.join(choices)}]", help, callers=ANYONE, choices=choices)


def _limit_command(word: str, help: str) -> Command:
    """Make the command /word, which shows or sets the limit of the same name."""
    name = word.replace("-", "_")

    async def run(context: Context, text: str) -> str:
        session = context.session
        if text:
            await change_setting(session, name, parse_setting(name, text.replace(",", ""), f"/{word}"))
        return f"{word}: {getattr(session.state.settings, name)}"

    return Command(word, run, "[N]", help, callers=ANYONE, aliases=(name,))


async def system(context: Context, text: str) -> Result | str:
    session = context.session
    if text.lower() == "edit":
        default = current_style(session.runtime).wording.system_prompt
        opening = session.state.settings.system_prompt or default
        advice = "There is no editor here. Change this text, and give it to /system."
        return Result(f"{advice}\n\n{opening}", screen=EditSystemPrompt(opening=opening, default=default))
    if text:
        await change_setting(session, "system_prompt", "" if text.lower() in ("clear", "reset") else text)
    own = session.state.settings.system_prompt
    if own:
        return f"The system prompt starts with yours. /system clear restores wakeline's.\n\n{own}"
    if session.state.prepared and not text:
        return f"The system prompt is wakeline's own. /system edit changes it.\n\n{session.state.prepared.system}"
    return "The system prompt is wakeline's own."


def cycle_mode(session: Session) -> str:
    """Go from ask mode to edits, from edits to plan, and from any other to ask. Return a sentence on the new mode.

    A call that waits goes on waiting, since the user may only be passing through edits on the way to plan.
    """
    settings = session.state.settings
    if settings.approvals == "ask" and not settings.plan:
        settings = replace(settings, approvals="edits")
    elif settings.approvals == "edits" and not settings.plan:
        settings = replace(settings, approvals="ask", plan=True)
    else:
        settings = replace(settings, approvals="ask", plan=False)
    session.configurator.change(settings)
    session.runtime.controls.all_approved = False
    if settings.plan:
        return f"Plan mode: on. {PLAN_MODE}."
    return f"Approvals: {settings.approvals}. {APPROVALS[settings.approvals]}."


async def auto_accept(context: Context, text: str) -> str:
    session = context.session
    mode = session.state.settings.approvals
    is_on = mode == "auto" or session.runtime.controls.all_approved
    if parse_switch(text, is_on):
        mode = "auto"
    elif mode == "auto":
        mode = "ask"
    await change_setting(session, "approvals", mode)
    return f"Approvals: {session.state.settings.approvals}"


async def model(context: Context, text: str) -> Result | str:
    session = context.session
    settings = session.state.settings
    if not text:
        if settings.model:
            return Result(f"Model: {settings.model_name}{fallback_remark(session.state)}", screen=PickModel())
        return Result("No model is chosen. Give one: /model PROVIDER/MODEL", screen=PickModel())
    await session.configurator.choose_model(await settings_for_model(text, session.journal, session.checkout.config))
    end_fallback(session.runtime)  # The choice may be the model that the session had, which changes no setting.
    await change_setting(session, "model_named", True)
    settings = session.state.settings
    name = name_to_save(settings, await asyncio.to_thread(load_config))
    await session.shared.save_choice({"roles": {"orchestrator": name}}, about=session.id)
    return f"Model: {name}" if name == settings.model_name else f"Model: {settings.model_name} at {settings.base_url}"


async def _agents(session: Session) -> dict[str, str]:
    from wakeline.workflows.definition.graph import AGENT_INTERFACE

    flows = await session.flows.listing(AGENT_INTERFACE)
    summaries = {name: built_in.summary for name, built_in in AGENTS.items()}
    return summaries | {name: description for name, description in flows.items() if name not in AGENTS}


async def agent(context: Context, text: str) -> Result | str:
    session = context.session
    if not session.work.is_running:
        await session.preparation.reload()
    if text == "list":
        known = await _agents(session)
        width = max(map(len, known)) + 2
        return "\n".join(f"{name:<{width}}{summary}" for name, summary in known.items())
    if text == "reload":
        return "A flow is read afresh for each message."
    if text:
        name = parse_setting("agent", text.strip("'\""), "Agent")
        if name not in AGENTS:
            await session.flows.find_agent(name)
        await change_setting(session, "agent", name)
    name = session.state.settings.agent
    return Result(f"Agent: {name}", screen=FlashText() if text else PickArgument("agent", "Agent", name))


async def _models(session: Session) -> dict[str, str]:
    entries = await survey(session.state.settings, session.checkout.config)
    return {f"{entry.provider}/{name}": "" for entry in entries for name in entry.models}


COMMANDS = (
    Command(
        "model",
        model,
        "[PROVIDER/MODEL]",
        "Switch the model, here and for new sessions",
        callers=ANYONE,
        suggest=_models,
    ),
    Command(
        "agent",
        agent,
        "[NAME|FLOW|list]",
        "Which agent works: one of ours, or a flow",
        callers=RemoteWithinWorkspace(flow_paths_in),
        suggest=_agents,
    ),
    _choice_command("effort", name="effort", label="Effort", help="How hard the model reasons", choices=EFFORTS),
    _choice_command(
        "cache", name="prompt_cache", label="Prompt cache", help="The provider's prompt caching", choices=_CACHING
    ),
    _choice_command(
        "approvals", name="approvals", label="Approvals", help="What runs without asking", choices=APPROVALS
    ),
    Command(
        "auto-accept",
        auto_accept,
        "[on|off]",
        "Switch between the auto and ask modes",
        callers=ANYONE,
        aliases=("auto_accept",),
        choices=ON_OFF,
    ),
    Command(
        "system",
        system,
        "[TEXT|edit|clear]",
        "Show, edit, replace or restore the system prompt",
        callers=ANYONE,
        choices={"edit": "Change the present one", "clear": "Restore wakeline's"},
    ),
    _limit_command("max-tokens", "The context window to plan with; -1 for the model's own"),
    _limit_command("max-messages", "The most messages that the model is sent; -1 for no limit"),
    _limit_command("max-iterations", "The most model calls for one message"),
)
