"""Commands that change what the session remembers."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from wakeline.config.settings import choose_model, parse_setting
from wakeline.host.session import Session
from wakeline.host.slash.command import Command, switch


def _setting(name: str, label: str) -> Callable[[Session, str], Awaitable[str]]:
    async def run(session: Session, text: str) -> str:
        if text:
            value = None if (name, text) == ("effort", "default") else parse_setting(name, text, label)
            session.change_settings(replace(session.state.settings, **{name: value}))  # type: ignore[arg-type]
            if name == "approvals":
                await _approvals_changed(session)
        return f"{label}: {getattr(session.state.settings, name) or 'default'}"

    return run


async def _approvals_changed(session: Session) -> None:
    session.runtime.all_approved = False
    if session.state.status == "waiting" and not session.working:
        await session.resume()  # the new mode may allow what was waiting


async def auto_accept(session: Session, text: str) -> str:
    mode = session.state.settings.approvals
    wanted = switch(text, mode == "auto" or session.runtime.all_approved)
    return await _setting("approvals", "Approvals")(session, "auto" if wanted else "ask" if mode == "auto" else mode)


async def model(session: Session, text: str) -> str:
    if text:
        settings = session.state.settings
        await session.choose_model(choose_model(settings, None, text, session.project.config, settings.base_url))
    settings = session.state.settings
    return f"Model: {settings.model_name}" if settings.model else "No model is chosen. Give one: /model PROVIDER/MODEL"


COMMANDS = (
    Command("model", model, "[PROVIDER/MODEL]", "Show or switch the model"),
    Command("effort", _setting("effort", "Effort"), "[off|low|medium|high|default]", "How hard the model reasons"),
    Command("cache", _setting("prompt_cache", "Prompt cache"), "[auto|on|off]", "The provider's prompt caching"),
    Command("approvals", _setting("approvals", "Approvals"), "[strict|ask|edits|auto]", "What runs without asking"),
    Command("auto-accept", auto_accept, "[on|off]", "Switch between the auto and ask modes", ("auto_accept",)),
)
