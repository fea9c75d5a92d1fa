"""Commands that show something. Each also has its answer as text, for a front end with no screens."""

import shlex
from dataclasses import asdict, replace
from pathlib import Path

from wakeline.config import themes
from wakeline.config.config import user_config_path
from wakeline.config.environment import expanded
from wakeline.core.codec import encode
from wakeline.core.errors import UsageError
from wakeline.core.text import to_json, well_formed
from wakeline.host.display import reports
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Message, Reply
from wakeline.host.session.session import Session
from wakeline.host.slash.command import ON_OFF, Command, Result, number, switch

_LOGS = {"runtime": "runtime", "rt": "runtime", "provider": "provider", "wire": "provider"}


async def copy(session: Session, text: str) -> Result:
    who, _, which = text.partition(" ")
    if who not in ("", "assistant", "user", "turn"):
        raise UsageError("Use /copy, or /copy user|assistant|turn [N], where N counts your messages from 1.")
    turns: list[list[Message | Reply]] = []
    for item in Chat(session.conversation).items:
        if isinstance(item, Message):
            turns.append([item])
        elif isinstance(item, Reply) and item.text.strip() and turns:
            turns[-1].append(item)
    if not which and who in ("", "assistant"):
        turns = [turn for turn in turns if len(turn) > 1]
    chosen = turns[number(which.strip(), len(turns)) - 1 :][:1]
    items = {"user": chosen[0][:1], "turn": chosen[0]}.get(who, chosen[0][1:][-1:]) if chosen else []
    if not items:
        raise UsageError("There is no such message to copy.")
    return Result("\n\n".join(reports.item_text(item) if who == "turn" else item.text for item in items), view="copy")


def save_text(name: str, text: str, folder: Path) -> Path:
    """Never over a file that is there."""
    path = folder / expanded(name)
    try:
        with path.open("x", encoding="utf-8", newline="") as file:
            file.write(well_formed(text))
    except (OSError, ValueError) as error:
        raise UsageError(f"{path} was not written: {getattr(error, 'strerror', error)}. Give another name.") from None
    return path


async def logs(session: Session, text: str) -> Result | str:
    usage = "Use /logs runtime|provider [copy] [--last] [--no-tool-defs] [--save PATH]."
    try:
        kind, *words = shlex.split(text) or ["provider"]
        target = words.pop(words.index("--save") + 1) if "--save" in words else None
    except (ValueError, IndexError):
        raise UsageError(usage) from None
    if kind not in _LOGS or set(words) - {"copy", "--last", "--no-tool-defs", "--save", "--json-only", "--run"}:
        raise UsageError(usage)
    records, provider = session.journal.records, _LOGS[kind] == "provider"
    shown = not target and "copy" not in words
    if shown and session.host.has_screens:  # every request in full would grow with the square of the session
        return Result(view="inspector" if provider else "ledger")
    entries = list(reports.model_calls(records, session.journal.blobs) if provider else map(encode, records))
    entries = entries[-1:] if "--last" in words else entries
    for entry in entries if "--no-tool-defs" in words else ():
        (entry.get("request") or {}).pop("tools", None)
    lines = session.journal.secrets.mask("\n".join(map(to_json, entries)))
    if target:
        return f"Saved to {save_text(target, lines + chr(10), session.project.root)}."
    return Result(lines, view=None if shown else "copy")


async def theme(session: Session, text: str) -> Result | str:
    name, *colours = text.split() or [""]
    if name in ("", "list"):
        return Result("\n".join(themes.theme_files()), view=None if name else "themes")
    if name == "custom":
        if len(colours) != len(themes.ADJUSTABLE):
            raise UsageError("Give four colours: /theme custom PRIMARY SECONDARY SURFACE MUTED, each as #rrggbb.")
        own = {role: themes.parse_colour(each, role) for role, each in zip(themes.ADJUSTABLE, colours, strict=True)}
        await session.reload()
        chosen = replace(themes.chosen_theme(session.project.config)[0], **own)
    else:
        chosen, own = themes.load_theme(text), {}
    session.host.save({"theme": chosen.name, "themeColors": own or None}, about=session.journal.id)
    return Result(
        f"Theme: {chosen.name}" + ", with your colours" * bool(own), view="theme", subject=to_json(asdict(chosen))
    )


async def _theme_names(_: Session) -> dict[str, str]:
    return dict.fromkeys(themes.theme_files(), "")


async def gpu(session: Session, text: str) -> str:
    meter = session.host.gpu
    if text not in ("", "status"):
        meter.on = switch(text, meter.on)
    return f"GPU meter: {'on' if meter.on else 'off'}" + ("" if text == "off" else f"\n{await meter.read()}")


async def settings(_: Session, __: str) -> Result:
    return Result(f"The settings are in {user_config_path()}.", view="settings")


async def setup(_: Session, __: str) -> Result:
    return Result("`wakeline models` lists what can be used, and `wakeline doctor` checks it.", view="setup")


async def mouse(_: Session, __: str) -> Result:
    return Result("Only the terminal app uses the mouse.", view="mouse")


COMMANDS = (
    Command(
        "logs",
        logs,
        "[runtime|provider] …",
        "Inspect the events, or the requests as they were sent",
        choices={"provider": "The latest model call", "runtime": "Every event", "provider copy --last": ""},
    ),
    Command(
        "copy",
        copy,
        "[user|assistant|turn] [N]",
        "Copy the last answer, or another message",
        choices=dict.fromkeys(("assistant", "user", "turn"), ""),
    ),
    Command("theme", theme, "[NAME|list|custom …]", "Choose the colours", suggest=_theme_names),
    Command("settings", settings, "", "Providers, keys, the default model, budgets"),
    Command("setup", setup, "", "Find a model and test it, as on the first run"),
    Command("gpu", gpu, "[status|on|off]", "The GPU meter", choices={"status": ""} | ON_OFF),
    Command("mouse", mouse, "", "Give the mouse to the terminal, or take it back"),
)
