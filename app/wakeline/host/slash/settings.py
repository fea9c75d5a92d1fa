"""Commands that change what the session remembers."""

import asyncio
from dataclasses import replace

from wakeline.config.config import load_config
from wakeline.config.models.names import choose_model, name_to_save
from wakeline.config.session_settings import parse_setting
from wakeline.core.values import Settings
from wakeline.engine.agents import AGENTS
from wakeline.host.models.availability import is_on_own_server, survey
from wakeline.host.screens import FlashText, PickArgument, PickModel
from wakeline.host.session.destination import at_earlier_address
from wakeline.host.session.session import Session
from wakeline.host.slash.callers import ANYONE, RemoteWithinWorkspace
from wakeline.host.slash.command import ON_OFF, Command, Context, Result, flow_paths_in, switch

APPROVALS = {
    "strict": "Ask before every call, reads included",
    "ask": "Read freely; ask before edits and commands",
    "edits": "Read and edit freely; ask before commands",
    "auto": "Never ask; only your rules block a call",
}
PLAN_MODE = "The agent only reads until you accept its plan"
_EFFORTS = {"default": "Leave it to the model", "off": "No reasoning", "low": "", "medium": "", "high": ""}
_CACHING = {"auto": "Where the provider is known to take it", "on": "Send cache markers to any server", "off": ""}


async def change(session: Session, name: str, value: object) -> None:
    session.configurator.change(replace(session.state.settings, **{name: value}), chosen=name)  # type: ignore[arg-type]
    if name == "approvals":
        session.runtime.controls.all_approved = False
    if (
        (name in ("approvals", "sandbox") or (name == "plan" and value))
        and session.state.status == "waiting"
        and not session.work.is_running
    ):
        await session.turns.resume()  # the new mode may allow what was waiting, or rule it out


def _setting(word: str, name: str, label: str, help: str, choices: dict[str, str]) -> Command:
    async def run(context: Context, text: str) -> Result:
        session = context.session
        if text == "list":
            return Result("\n".join(f"{choice:<9}{meaning}".rstrip() for choice, meaning in choices.items()))
        if text:
            default = (name, text) == ("effort", "default")
            await change(session, name, None if default else parse_setting(name, text, label))
        value = getattr(session.state.settings, name) or "default"
        return Result(f"{label}: {value}", screen=FlashText() if text else PickArgument(word, label, value))

    return Command(word, run, f"[{'|'.join(choices)}]", help, callers=ANYONE, choices=choices)


def _limit(word: str, help: str) -> Command:
    name = word.replace("-", "_")

    async def run(context: Context, text: str) -> str:
        session = context.session
        if text:
            await change(session, name, parse_setting(name, text.replace(",", ""), f"/{word}"))
        return f"{word}: {getattr(session.state.settings, name)}"

    return Command(word, run, "[N]", help, callers=ANYONE, aliases=(name,))


async def system(context: Context, text: str) -> str:
    session = context.session
    if text:
        await change(session, "system_prompt", "" if text.lower() in ("clear", "reset") else text)
    own, prepared = session.state.settings.system_prompt, session.state.prepared
    if own:
        return f"The system prompt starts with yours. /system clear restores wakeline's.\n\n{own}"
    return "The system prompt is wakeline's own." + (f"\n\n{prepared.system}" if prepared and not text else "")


def cycle_mode(session: Session) -> str:
    """Ask, edits, plan, and ask again. Gives a sentence on the one reached."""
    settings = session.state.settings
    mode = "ask" if settings.plan else {"ask": "edits", "edits": "plan"}.get(settings.approvals, "ask")
    session.configurator.change(replace(settings, plan=mode == "plan", approvals="edits" if mode == "edits" else "ask"))
    session.runtime.controls.all_approved = (
        False  # A waiting call goes on waiting: the way to plan leads through edits.
    )
    return f"Plan mode: on. {PLAN_MODE}." if mode == "plan" else f"Approvals: {mode}. {APPROVALS[mode]}."


async def auto_accept(context: Context, text: str) -> str:
    session = context.session
    mode = session.state.settings.approvals
    wanted = switch(text, mode == "auto" or session.runtime.controls.all_approved)
    await change(session, "approvals", "auto" if wanted else "ask" if mode == "auto" else mode)
    return f"Approvals: {session.state.settings.approvals}"


async def model(context: Context, text: str) -> Result | str:
    session = context.session
    settings = session.state.settings
    if not text:
        now = (
            f"Model: {settings.model_name}" if settings.model else "No model is chosen. Give one: /model PROVIDER/MODEL"
        )
        return Result(now, screen=PickModel())
    await session.configurator.choose_model(await _meant_by(text, session))
    await change(session, "model_named", True)
    settings = session.state.settings
    name = name_to_save(settings, await asyncio.to_thread(load_config))
    await session.shared.save_choice({"roles": {"orchestrator": name}}, about=session.id)
    return f"Model: {name}" if name == settings.model_name else f"Model: {settings.model_name} at {settings.base_url}"


async def _meant_by(name: str, session: Session) -> Settings:
    settings, config = session.state.settings, session.checkout.config
    wanted = choose_model(settings, None, name, config, settings.base_url)
    if wanted.provider == settings.provider or wanted.base_url:
        return wanted
    if await is_on_own_server(name, settings, config):
        return replace(settings, model=name)
    return at_earlier_address(wanted, session.journal)


async def _agents(session: Session) -> dict[str, str]:
    from wakeline.workflows.definition.graph import AGENT_INTERFACE

    flows = await session.flows.listing(AGENT_INTERFACE)
    return {name: each.summary for name, each in AGENTS.items()} | {k: v for k, v in flows.items() if k not in AGENTS}


async def agent(context: Context, text: str) -> Result | str:
    session = context.session
    if not session.work.is_running:
        await session.preparation.reload()
    if text == "list":
        known = await _agents(session)
        return "\n".join(f"{name:<{max(map(len, known)) + 2}}{summary}" for name, summary in known.items())
    if text == "reload":
        return "A flow is read afresh for each message."
    if text:
        name = parse_setting("agent", text.strip("'\""), "Agent")
        if name not in AGENTS:
            await session.flows.find_agent(name)
        await change(session, "agent", name)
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
    _setting("effort", "effort", "Effort", "How hard the model reasons", _EFFORTS),
    _setting("cache", "prompt_cache", "Prompt cache", "The provider's prompt caching", _CACHING),
    _setting("approvals", "approvals", "Approvals", "What runs without asking", APPROVALS),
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
        "[TEXT|clear]",
        "Show, replace or restore the system prompt",
        callers=ANYONE,
        choices={"clear": ""},
    ),
    _limit("max-tokens", "The context window to plan with; -1 for the model's own"),
    _limit("max-messages", "The most messages that the model is sent; -1 for no limit"),
    _limit("max-iterations", "The most model calls for one message"),
)
