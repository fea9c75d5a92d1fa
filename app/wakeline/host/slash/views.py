"""Commands that show something. Each also has its answer as text, for a front end with no screens."""

import asyncio
import shlex
from dataclasses import dataclass
from pathlib import Path

from wakeline.config import themes
from wakeline.config.environment import expand_user, user_config_path
from wakeline.core.codec import encode
from wakeline.core.errors import UsageError
from wakeline.core.text import to_json, well_formed
from wakeline.host.display import reports
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Message, Reply
from wakeline.host.display.usage import USUAL_DAYS, usage_report, usage_text
from wakeline.host.screens import (
    CopyText,
    PickTheme,
    ShowInspector,
    ShowLedger,
    ShowSettings,
    ShowSetup,
    ShowUsage,
    ToggleMouse,
    UseTheme,
)
from wakeline.host.session.session import Session
from wakeline.host.slash.arguments import (
    ON_OFF,
    parse_number,
    parse_switch,
    split_words,
)
from wakeline.host.slash.callers import ANYONE, LOCAL_ONLY, RemoteOnlyIf
from wakeline.host.slash.command import Command, Context, Result

_LOGS = {"runtime": "runtime", "rt": "runtime", "provider": "provider", "wire": "provider"}
_LOG_OPTIONS = {"copy", "--last", "--no-tool-defs", "--save", "--json-only", "--run"}


@dataclass(frozen=True, slots=True)
class _Turn:
    message: Message
    replies: list[Reply]


async def copy(context: Context, text: str) -> Result:
    who, _, which = text.partition(" ")
    if who not in ("", "assistant", "user", "turn"):
        raise UsageError("Use /copy, or /copy user|assistant|turn [N], where N counts your messages from 1.")
    wants_answer = who in ("", "assistant")
    turns = _turns_of(context.session)
    if wants_answer and not which:
        turns = [turn for turn in turns if turn.replies]
    number = parse_number(which.strip(), len(turns))
    turn = turns[number - 1] if 1 <= number <= len(turns) else None
    if not turn or (wants_answer and not turn.replies):
        raise UsageError("There is no such message to copy.")
    if wants_answer:
        return Result(turn.replies[-1].text, screen=CopyText())
    if who == "user":
        return Result(turn.message.text, screen=CopyText())
    parts = [reports.item_text(turn.message), *map(reports.item_text, turn.replies)]
    return Result("\n\n".join(parts), screen=CopyText())


def _turns_of(session: Session) -> list[_Turn]:
    turns: list[_Turn] = []
    for item in Chat(session.conversation).items:
        if isinstance(item, Message):
            turns.append(_Turn(item, replies=[]))
        elif isinstance(item, Reply) and item.text.strip() and turns:
            turns[-1].replies.append(item)
    return turns


def save_text(name: str, text: str, folder: Path) -> Path:
    """Write a new file, and return its path. One that is already there is never replaced."""
    path = folder / expand_user(name)
    try:
        with path.open("x", encoding="utf-8", newline="") as file:
            file.write(well_formed(text))
    except (OSError, ValueError) as error:
        raise UsageError(f"{path} was not written: {getattr(error, 'strerror', error)}. Give another name.") from None
    return path


async def logs(context: Context, text: str) -> Result | str:
    session = context.session
    how = "Use /logs runtime|provider [copy] [--last] [--no-tool-defs] [--save PATH]."
    try:
        kind, *words = shlex.split(text) or ["provider"]
        target = words.pop(words.index("--save") + 1) if "--save" in words else None
    except (ValueError, IndexError):
        raise UsageError(how) from None
    if kind not in _LOGS or not _LOG_OPTIONS.issuperset(words):
        raise UsageError(how)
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
        by_role = zip(themes.ADJUSTABLE, colours, strict=True)
        own = {role: themes.parse_colour(colour, role) for role, colour in by_role}
        await session.preparation.reload()
        base, _ = await asyncio.to_thread(themes.chosen_theme, session.checkout.config)
        chosen = themes.with_colours(base, own)
    else:
        chosen = await asyncio.to_thread(themes.load_theme, text)
        own = {}
    await session.shared.save_choice({"theme": chosen.name, "themeColors": own or None}, about=session.id)
    report = f"Theme: {chosen.name}, with your colours" if own else f"Theme: {chosen.name}"
    return Result(report, screen=UseTheme(chosen))


async def _theme_names(_: Session) -> dict[str, str]:
    return dict.fromkeys(await asyncio.to_thread(themes.theme_files), "")


async def usage(context: Context, text: str) -> Result:
    days = None if text.lower() == "all" else parse_number(text, USUAL_DAYS)
    if days is not None and days < 1:
        raise UsageError("Give a number of days, or all.")
    if context.front_end.shows(ShowUsage):
        return Result(screen=ShowUsage(days))
    session = context.session
    cap_usd = session.checkout.config.budgets.daily_cost_usd
    return Result(
        usage_text(await asyncio.to_thread(usage_report, session.shared.store, days=days, daily_cap_usd=cap_usd))
    )


async def gpu(context: Context, text: str) -> str:
    meter = context.session.shared.gpu
    if text not in ("", "status"):
        meter.on = parse_switch(text, meter.on)
    report = f"GPU meter: {'on' if meter.on else 'off'}"
    if text == "off":
        return report
    return f"{report}\n{await meter.read()}"


async def settings(_: Context, __: str) -> Result:
    return Result(f"The settings are in {user_config_path()}.", screen=ShowSettings())


async def setup(_: Context, __: str) -> Result:
    return Result("`wakeline models` lists what can be used, and `wakeline doctor` checks it.", screen=ShowSetup())


async def mouse(_: Context, __: str) -> Result:
    return Result("Only the terminal app uses the mouse.", screen=ToggleMouse())


def _saves_nothing(arguments: str) -> bool:
    return "--save" not in split_words(arguments)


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
    Command("settings", settings, "", "The default model and modes, keys, addresses, budgets", callers=LOCAL_ONLY),
    Command("usage", usage, "[DAYS|all]", "Tokens and cost of all sessions", callers=LOCAL_ONLY),
    Command("setup", setup, "", "Find a model and test it, as on the first run", callers=LOCAL_ONLY),
    Command("gpu", gpu, "[status|on|off]", "The GPU meter", callers=ANYONE, choices={"status": ""} | ON_OFF),
    Command("mouse", mouse, "", "Give the mouse to the terminal, or take it back", callers=LOCAL_ONLY),
)
