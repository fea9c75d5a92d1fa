"""Commands that show something. Each also has its answer as text, for a front end with no screens."""

import asyncio
import shlex
from dataclasses import replace
from pathlib import Path

from wakeline.config import themes
from wakeline.config.environment import expand_user, user_config_path
from wakeline.core.codec import encode
from wakeline.core.errors import UsageError
from wakeline.core.text import to_json, well_formed
from wakeline.host.display import reports
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Message, Reply
from wakeline.host.screens import (
    CopyText,
    PickTheme,
    ShowInspector,
    ShowLedger,
    ShowSettings,
    ShowSetup,
    ToggleMouse,
    UseTheme,
)
from wakeline.host.session.session import Session
from wakeline.host.slash.callers import ANYONE, LOCAL_ONLY, RemoteOnlyIf
from wakeline.host.slash.command import ON_OFF, Command, Context, Result, number, switch, words_of

_LOGS = {"runtime": "runtime", "rt": "runtime", "provider": "provider", "wire": "provider"}


async def copy(context: Context, text: str) -> Result:
    who, _, which = text.partition(" ")
    if who not in ("", "assistant", "user", "turn"):
        raise UsageError("Use /copy, or /copy user|assistant|turn [N], where N counts your messages from 1.")
    turns: list[list[Message | Reply]] = []
    for item in Chat(context.session.conversation).items:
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
    return Result(
        "\n\n".join(reports.item_text(item) if who == "turn" else item.text for item in items), screen=CopyText()
    )


def save_text(name: str, text: str, folder: Path) -> Path:
    """Never over a file that is there."""
    path = folder / expand_user(name)
    try:
        with path.open("x", encoding="utf-8", newline="") as file:
            file.write(well_formed(text))
    except (OSError, ValueError) as error:
        raise UsageError(f"{path} was not written: {getattr(error, 'strerror', error)}. Give another name.") from None
    return path


async def logs(context: Context, text: str) -> Result | str:
    session = context.session
    usage = "Use /logs runtime|provider [copy] [--last] [--no-tool-defs] [--save PATH]."
    try:
        kind, *words = shlex.split(text) or ["provider"]
        target = words.pop(words.index("--save") + 1) if "--save" in words else None
    except (ValueError, IndexError):
        raise UsageError(usage) from None
    if kind not in _LOGS or set(words) - {"copy", "--last", "--no-tool-defs", "--save", "--json-only", "--run"}:
        raise UsageError(usage)
    is_provider = _LOGS[kind] == "provider"
    is_shown = not target and "copy" not in words
    screen = ShowInspector() if is_provider else ShowLedger()
    if is_shown and context.front_end.shows(type(screen)):
        return Result(screen=screen)  # Every request in full would grow with the square of the session.
    journal = session.journal
    records = list(journal.records)

    def as_lines() -> str:
        entries = list(reports.model_calls(records, journal.blobs) if is_provider else map(encode, records))
        if "--last" in words:
            entries = entries[-1:]
        if "--no-tool-defs" in words:
            for entry in entries:
                (entry.get("request") or {}).pop("tools", None)
        return journal.secrets.mask("\n".join(map(to_json, entries)))

    lines = await asyncio.to_thread(as_lines)
    if target:
        path = await asyncio.to_thread(save_text, target, f"{lines}\n", session.checkout.root)
        return f"Saved to {path}."
    return Result(lines, screen=None if is_shown else CopyText())


async def theme(context: Context, text: str) -> Result | str:
    session = context.session
    name, *colours = text.split() or [""]
    if name in ("", "list"):
        names = tuple(await asyncio.to_thread(themes.theme_files))
        return Result("\n".join(names), screen=None if name else PickTheme(names))
    if name == "custom":
        if len(colours) != len(themes.ADJUSTABLE):
            raise UsageError("Give four colours: /theme custom PRIMARY SECONDARY SURFACE MUTED, each as #rrggbb.")
        own = {role: themes.parse_colour(each, role) for role, each in zip(themes.ADJUSTABLE, colours, strict=True)}
        await session.preparation.reload()
        base, _ = await asyncio.to_thread(themes.chosen_theme, session.checkout.config)
        chosen = replace(base, **own)
    else:
        chosen = await asyncio.to_thread(themes.load_theme, text)
        own = {}
    await session.shared.save_choice({"theme": chosen.name, "themeColors": own or None}, about=session.id)
    return Result(f"Theme: {chosen.name}" + ", with your colours" * bool(own), screen=UseTheme(chosen))


async def _theme_names(_: Session) -> dict[str, str]:
    return dict.fromkeys(await asyncio.to_thread(themes.theme_files), "")


async def gpu(context: Context, text: str) -> str:
    meter = context.session.shared.gpu
    if text not in ("", "status"):
        meter.on = switch(text, meter.on)
    return f"GPU meter: {'on' if meter.on else 'off'}" + ("" if text == "off" else f"\n{await meter.read()}")


async def settings(_: Context, __: str) -> Result:
    return Result(f"The settings are in {user_config_path()}.", screen=ShowSettings())


async def setup(_: Context, __: str) -> Result:
    return Result("`wakeline models` lists what can be used, and `wakeline doctor` checks it.", screen=ShowSetup())


async def mouse(_: Context, __: str) -> Result:
    return Result("Only the terminal app uses the mouse.", screen=ToggleMouse())


def _saves_nothing(arguments: str) -> bool:
    return "--save" not in words_of(arguments)


COMMANDS = (
    Command(
        "logs",
        logs,
        "[runtime|provider] …",
        "Inspect the events, or the requests as they were sent",
        callers=RemoteOnlyIf(_saves_nothing),
        choices={"provider": "The latest model call", "runtime": "Every event", "provider copy --last": ""},
    ),
    Command(
        "copy",
        copy,
        "[user|assistant|turn] [N]",
        "Copy the last answer, or another message",
        callers=ANYONE,
        choices=dict.fromkeys(("assistant", "user", "turn"), ""),
    ),
    Command("theme", theme, "[NAME|list|custom …]", "Choose the colours", callers=ANYONE, suggest=_theme_names),
    Command("settings", settings, "", "Providers, keys, the default model, budgets", callers=LOCAL_ONLY),
    Command("setup", setup, "", "Find a model and test it, as on the first run", callers=LOCAL_ONLY),
    Command("gpu", gpu, "[status|on|off]", "The GPU meter", callers=ANYONE, choices={"status": ""} | ON_OFF),
    Command("mouse", mouse, "", "Give the mouse to the terminal, or take it back", callers=LOCAL_ONLY),
)
