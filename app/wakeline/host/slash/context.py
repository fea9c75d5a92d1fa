"""Commands about what is in the model's context."""

import asyncio
from typing import cast

from wakeline.config import environment
from wakeline.config.skills import Skill, load_skills
from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.text import count, one_line
from wakeline.core.tokens import CAUTIOUS_BYTES, clipped
from wakeline.core.values import Brevity
from wakeline.engine.context import archive
from wakeline.engine.context.compaction import PRESERVED_MESSAGES, compact_as_asked
from wakeline.engine.context.summaries import BREVITIES
from wakeline.engine.context.window import limit_tokens, used_tokens
from wakeline.engine.model.model_call import prepare_model
from wakeline.engine.runtime import CompactionRequest, Runtime
from wakeline.host.display.notices import compaction_line
from wakeline.host.display.reports import local_time
from wakeline.host.session.session import Session
from wakeline.host.slash.arguments import (
    ON_OFF,
    parse_number,
    parse_options,
    parse_switch,
)
from wakeline.host.slash.callers import ANYONE
from wakeline.host.slash.command import Command, Context, Result
from wakeline.host.slash.settings import change_setting

_LONGEST_FOCUS = 500  # characters
_SPAN_EXCERPT = 60  # characters
_LONGEST_DESCRIPTION = 300  # characters
_ASSUMED_FREE_TOKENS = 2000  # This stands in until the model's window is known.
_LEAST_RECALLED_BYTES = 1000


async def compact(context: Context, text: str) -> Result | str:
    session = context.session
    usage = "Use /compact [light|standard|heavy] [--preserve N] [FOCUS]."
    focus, options = parse_options(text, usage, valued=("preserve",))
    first, _, rest = focus.partition(" ")
    brevity: Brevity = "standard"
    if first.lower() in BREVITIES:
        brevity = cast(Brevity, first.lower())
        focus = rest
    if focus.startswith("--"):
        raise UsageError(usage)
    focus = one_line(focus, _LONGEST_FOCUS)
    preserve = 0 if options.last("preserve") == "0" else parse_number(options.last("preserve"), PRESERVED_MESSAGES)
    request = CompactionRequest(brevity, preserve, focus)

    async def work(runtime: Runtime) -> str:
        await prepare_model(runtime, first=True)
        return compaction_line(await compact_as_asked(runtime, request))

    if not session.state.turn:
        raise UsageError("There is nothing to compact yet.")
    if session.turns.is_under_way:
        session.runtime.local.compaction_wanted = request
        return "The conversation is compacted before the turn's next model call."
    await session.turns.start_side_job(work)
    return Result(started_side_job=True)


async def spans(context: Context, _: str) -> str:
    lines = [
        f"{span.event.span}  {local_time(span.time)}  {count(span.event.messages, 'message')}, events "
        f"{span.event.first}-{span.event.last}  {one_line(span.text, _SPAN_EXCERPT)}"
        for span in await archive.spans(context.session.runtime)
    ]
    return "\n".join(lines) or "Nothing has been compacted, so there are no spans."


def add_to_context(session: Session, text: str) -> str:
    """Give the model the text, and say if it fits. It is appended like any note, so what came before stays cached."""
    free_tokens = _ASSUMED_FREE_TOKENS
    if session.state.prepared:
        free_tokens = limit_tokens(session.runtime) - used_tokens(session.state)
    room_bytes = free_tokens * CAUTIOUS_BYTES * 2 // 3  # A third of what is free stays free.
    fitting = clipped(text, max(room_bytes, _LEAST_RECALLED_BYTES))
    session.journal.append(e.NoteAdded("recalled", f"The user brings this back from earlier:\n{fitting}"))
    if fitting != text:
        return "The model gets it with its next request, but for its middle, which does not fit."
    return "The model gets it with its next request."


async def expand(context: Context, text: str) -> str:
    session = context.session
    usage = "Use /expand SPAN [--show] [--into-context]. /spans lists them."
    which, options = parse_options(text, usage, bare=("show", "into-context"))
    if not which:
        raise UsageError(usage)
    original = (await archive.span_numbered(session.runtime, parse_number(which))).text
    if "into-context" not in options:
        return original
    report = add_to_context(session, original)
    return f"{original}\n\n{report}" if "show" in options else report


async def _span_numbers(session: Session) -> dict[str, str]:
    return {str(span.event.span): one_line(span.text, _SPAN_EXCERPT) for span in await archive.spans(session.runtime)}


async def files(context: Context, text: str) -> str:
    session = context.session
    held = session.attachments.held
    verb, _, which = text.partition(" ")
    path = which.strip().removeprefix("@").strip('"')
    if verb == "clear":
        held.clear()
    elif verb in ("remove", "rm") and path in held:
        held.remove(path)
    elif text:
        raise UsageError("Use /files, /files clear, or /files remove PATH with a path that /files lists.")
    when = "every message" if session.state.settings.files_keep else "your next message"
    return "\n".join([f"For {when}:", *held]) if held else "No file is held. Send @PATH alone to hold one."


async def files_keep(context: Context, text: str) -> str:
    session = context.session
    keep = parse_switch(text, session.state.settings.files_keep)
    await change_setting(session, "files_keep", keep)
    return "Attached files are kept, and sent again when they change." if keep else "Files go with one message."


async def skills(context: Context, name: str) -> str:
    session = context.session
    if not session.work.is_running:
        await session.preparation.reload()
    by_name, warnings = await asyncio.to_thread(
        load_skills, session.runtime.workspace, trusted=session.checkout.trusted
    )
    if name:
        if not (skill := by_name.get(name)):
            raise UsageError("\n".join([f"There is no skill called {name!r}. /skills lists them.", *warnings]))
        skill_files = await asyncio.to_thread(lambda: list(skill.files()))
        return "\n".join([str(skill.path), *(f"  {file}" for file in skill_files), "", skill.body])
    lines = [_describe_skill(skill) for skill in by_name.values()]
    return "\n".join([*lines, *warnings, f"Add yours in {environment.skills_folder()} or .wakeline/skills."])


def _describe_skill(skill: Skill) -> str:
    details = skill.source if skill.status == "active" else f"{skill.source}, {skill.status}"
    return f"{skill.name} ({details})\n  {one_line(skill.description, _LONGEST_DESCRIPTION)}"


async def _skill_names(session: Session) -> dict[str, str]:
    by_name, _ = await asyncio.to_thread(load_skills, session.runtime.workspace, trusted=session.checkout.trusted)
    return {name: skill.description for name, skill in by_name.items()}


COMMANDS = (
    Command(
        "compact",
        compact,
        "[light|standard|heavy] …",
        "Summarise the earlier conversation, to make room",
        callers=ANYONE,
        choices={name: instruction for name, (instruction, _) in BREVITIES.items()},
    ),
    Command("spans", spans, "", "List what compaction has archived", callers=ANYONE),
    Command(
        "expand",
        expand,
        "SPAN [--into-context]",
        "Show a span, or give it back to the model",
        callers=ANYONE,
        suggest=_span_numbers,
    ),
    Command(
        "files",
        files,
        "[clear|remove PATH]",
        "List the files held for the next message",
        callers=ANYONE,
        choices={"clear": ""},
    ),
    Command(
        "files-keep",
        files_keep,
        "[on|off]",
        "Keep attached files for later messages",
        callers=ANYONE,
        aliases=("files_keep",),
        choices=ON_OFF,
    ),
    Command("skills", skills, "[NAME]", "List the skills, or show one", callers=ANYONE, suggest=_skill_names),
)
