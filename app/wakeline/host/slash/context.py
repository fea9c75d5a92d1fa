"""Commands about what is in the model's context."""

import asyncio
from typing import cast

from wakeline.config import environment
from wakeline.config.skills import load_skills
from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.text import count, one_line
from wakeline.core.tokens import CAUTIOUS_BYTES, clipped
from wakeline.core.values import Brevity
from wakeline.engine.context import archive
from wakeline.engine.context.compaction import PRESERVED, compact_as_asked
from wakeline.engine.context.summaries import BREVITIES
from wakeline.engine.context.window import limit_tokens, used_tokens
from wakeline.engine.model.model_call import get_ready
from wakeline.engine.runtime import Runtime
from wakeline.host.display.notices import compaction_line
from wakeline.host.display.reports import local_time
from wakeline.host.session.session import Session
from wakeline.host.slash.callers import ANYONE
from wakeline.host.slash.command import ON_OFF, Command, Context, Result, number, options, switch
from wakeline.host.slash.settings import change


async def compact(context: Context, text: str) -> Result | str:
    session = context.session
    usage = "Use /compact [light|standard|heavy] [--preserve N] [FOCUS]."
    focus, given = options(text, usage, valued=("preserve",))
    first, _, rest = focus.partition(" ")
    brevity, focus = (cast(Brevity, first.lower()), rest) if first.lower() in BREVITIES else ("standard", focus)
    if focus.startswith("--"):
        raise UsageError(usage)
    kept = given.last("preserve")
    wanted = brevity, 0 if kept == "0" else number(kept, PRESERVED), one_line(focus, 500)

    async def work(runtime: Runtime) -> str:
        await get_ready(runtime, first=True)
        return compaction_line(await compact_as_asked(runtime, *wanted))

    if not session.state.turn:
        raise UsageError("There is nothing to compact yet.")
    if session.turns.is_under_way:
        session.runtime.local.compaction_wanted = wanted
        return "The conversation is compacted before the turn's next model call."
    await session.turns.start_side_job(work)
    return Result(started_side_job=True)


async def spans(context: Context, _: str) -> str:
    lines = [
        f"{span.event.span}  {local_time(span.time)}  {count(span.event.messages, 'message')}, events "
        f"{span.event.first}-{span.event.last}  {one_line(span.text, 60)}"
        for span in await archive.spans(context.session.runtime)
    ]
    return "\n".join(lines) or "Nothing has been compacted, so there are no spans."


def into_context(session: Session, text: str) -> str:
    """Appended like any note, so that what came before is still cached."""
    runtime, state = session.runtime, session.state
    free = limit_tokens(runtime) - used_tokens(state) if state.prepared else 2000
    fitting = clipped(text, max(free * CAUTIOUS_BYTES * 2 // 3, 1000))
    session.journal.append(e.NoteAdded("recalled", f"The user brings this back from earlier:\n{fitting}"))
    return "The model gets it with its next request" + (
        ", but for its middle, which does not fit." if fitting != text else "."
    )


async def expand(context: Context, text: str) -> str:
    session = context.session
    usage = "Use /expand SPAN [--show] [--into-context]. /spans lists them."
    which, given = options(text, usage, bare=("show", "into-context"))
    if not which:
        raise UsageError(usage)
    original = (await archive.span_numbered(session.runtime, number(which, 0))).text
    if "into-context" not in given:
        return original
    return f"{original}\n\n" * ("show" in given) + into_context(session, original)


async def _span_numbers(session: Session) -> dict[str, str]:
    return {str(span.event.span): one_line(span.text, 60) for span in await archive.spans(session.runtime)}


async def files(context: Context, text: str) -> str:
    session = context.session
    held, (verb, _, which) = session.attachments.held, text.partition(" ")
    if verb == "clear":
        held.clear()
    elif verb in ("remove", "rm") and (path := which.strip().removeprefix("@").strip('"')) in held:
        held.remove(path)
    elif text:
        raise UsageError("Use /files, /files clear, or /files remove PATH with a path that /files lists.")
    when = "every message" if session.state.settings.files_keep else "your next message"
    return "\n".join([f"For {when}:", *held]) if held else "No file is held. Send @PATH alone to hold one."


async def files_keep(context: Context, text: str) -> str:
    session = context.session
    await change(session, "files_keep", keep := switch(text, session.state.settings.files_keep))
    return "Attached files are kept, and sent again when they change." if keep else "Files go with one message."


async def skills(context: Context, name: str) -> str:
    session = context.session
    if not session.work.is_running:
        await session.preparation.reload()
    found, warnings = await asyncio.to_thread(load_skills, session.runtime.workspace, trusted=session.checkout.trusted)
    if name:
        if not (skill := found.get(name)):
            raise UsageError("\n".join([f"There is no skill called {name!r}. /skills lists them.", *warnings]))
        skill_files = await asyncio.to_thread(lambda: list(skill.files()))
        return "\n".join([str(skill.path), *(f"  {file}" for file in skill_files), "", skill.body])
    lines = [
        f"{each.name} ({each.source}{f', {each.status}' * (each.status != 'active')})\n"
        f"  {one_line(each.description, 300)}"
        for each in found.values()
    ]
    return "\n".join([*lines, *warnings, f"Add yours in {environment.skills_folder()} or .wakeline/skills."])


async def _skill_names(session: Session) -> dict[str, str]:
    found, _ = await asyncio.to_thread(load_skills, session.runtime.workspace, trusted=session.checkout.trusted)
    return {name: skill.description for name, skill in found.items()}


COMMANDS = (
    Command(
        "compact",
        compact,
        "[light|standard|heavy] …",
        "Summarise the earlier conversation, to make room",
        callers=ANYONE,
        choices={name: wish for name, (wish, _) in BREVITIES.items()},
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
