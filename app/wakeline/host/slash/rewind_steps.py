"""The steps of any command that goes back: getting ready, agreeing on a plan with the user, and carrying it out."""

import asyncio
from collections.abc import Awaitable, Callable

from wakeline.core.confirmation import Offer
from wakeline.core.errors import UsageError
from wakeline.core.file_changes import ConflictChoice
from wakeline.engine.rewind.plans import Plan
from wakeline.engine.rewind.rewinder import carry_out
from wakeline.host.screens import PreviewRewind, WentBack
from wakeline.host.session import rewinds
from wakeline.host.session.previews import require_same_outcome, require_same_position
from wakeline.host.session.session import Session
from wakeline.host.slash.command import Context, Result
from wakeline.host.slash.rewind_options import RewindOptions

_MOST_CONFLICTS_ASKED = 20
_MOST_DIFF_LINES_SHOWN = 12

Planner = Callable[[], Awaitable[Plan]]


async def prepare(session: Session, seen: str = "") -> None:
    """Require an idle session whose ledger is true to the files. `seen` is the position that a screen showed."""
    if seen:
        require_same_position(seen, session.position)
    session.work.require_idle()
    await session.preparation.recover()


async def finish_if_cut_short(context: Context, command: str, options: RewindOptions) -> Result | None:
    """Finish the command's last run if that was cut short. Giving it again must not take back one turn more."""
    session = context.session
    if options.preview or rewinds.command_cut_short(session, context.front_end) != command:
        return None
    session.work.require_idle()
    account = await session.preparation.recover(give_up="keep" in options.choices.values())
    return Result(account or "That finished what had been cut short, and did nothing more.", screen=WentBack())


def wants_preview(context: Context, options: RewindOptions) -> bool:
    return context.front_end.shows(PreviewRewind) and not options.skips_questions


async def go_back(session: Session, planner: Planner, options: RewindOptions) -> Result:
    plan, choices = await agree_on_plan(session, planner, options)
    return await carry_out_plan(session, plan, choices, options)


async def agree_on_plan(
    session: Session, planner: Planner, options: RewindOptions
) -> tuple[Plan, dict[str, ConflictChoice]]:
    """Return the plan and the user's choices, or refuse if it would no longer do what the user was shown.

    Each conflict that the options leave open is put to the user, if there is one. This changes nothing.
    """
    seen = options.seen or session.position
    shown = session.previews.find(options.preview) if options.preview else await planner()
    choices = _choices_by_path(session, shown, options.choices)
    answers = {}
    if options.files and not options.skips_questions:
        answers = await _ask_about_conflicts(session, shown, choices)
    choices |= answers
    plan = shown
    if options.preview or answers:
        require_same_position(seen, session.position)  # This comes first, as there may be nothing left to plan for.
        plan = await planner()
        require_same_outcome(shown, plan, choices, files=options.files)
    require_same_position(seen, session.position)
    return plan, choices


def _choices_by_path(session: Session, plan: Plan, typed: dict[str, ConflictChoice]) -> dict[str, ConflictChoice]:
    """Return the choices that the user typed, by the paths that the plan uses."""
    paths_by_spelling = {}
    for file in plan.files:
        for spelling in (file.delta.shown, file.delta.path, str(session.checkout.root / file.delta.path)):
            paths_by_spelling[spelling] = file.delta.path
    if unknown := [name for name in typed if name != "*" and name not in paths_by_spelling]:
        raise UsageError(f"{unknown[0]} is not among the files that would change, so nothing was done. Check the path.")
    choices = dict.fromkeys(_conflicts(plan), typed["*"]) if "*" in typed else {}
    return choices | {paths_by_spelling.get(name, name): choice for name, choice in typed.items()}


def _conflicts(plan: Plan) -> set[str]:
    return {file.delta.path for file in plan.files if file.conflict}


async def _ask_about_conflicts(
    session: Session, plan: Plan, settled: dict[str, ConflictChoice]
) -> dict[str, ConflictChoice]:
    unsettled = _conflicts(plan) - settled.keys()
    confirm = session.audience.confirm
    if not confirm or not unsettled:
        return {}
    previews = await asyncio.to_thread(rewinds.preview_files, session, plan)
    to_ask = [preview for preview in previews if preview.restoration.delta.path in unsettled]
    answers: dict[str, ConflictChoice] = {}
    for preview in to_ask[:_MOST_CONFLICTS_ASKED]:
        is_agreed = await confirm(_question_about(preview))
        answers[preview.restoration.delta.path] = "restore" if is_agreed else "keep"
    return answers


def _question_about(conflict: rewinds.FilePreview) -> Offer:
    lines = str(conflict.restored).split("\n")
    if len(lines) > _MOST_DIFF_LINES_SHOWN:
        lines = [*lines[:_MOST_DIFF_LINES_SHOWN], "…"]
    delta = conflict.restoration.delta
    if delta.moved_to:
        verb = "Move back"
    elif delta.after:
        verb = "Restore"
    else:
        verb = "Remove"
    title = f"{verb} {conflict.restored.name}, although {conflict.restoration.conflict}?"
    return Offer(title, "\n".join(lines), yes="Go ahead, and keep a copy", no="Leave it")


async def carry_out_plan(
    session: Session, plan: Plan, choices: dict[str, ConflictChoice], options: RewindOptions
) -> Result:
    changes_chat = options.chat and plan.event.to is not None
    changes_files = options.files and bool(plan.files)
    if changes_chat or changes_files:
        await session.turns.end_for_rewind()
    seq_before = session.state.seq
    text = await carry_out(session.runtime, plan, chat=options.chat, files=options.files, choices=choices)
    return Result(text, screen=WentBack() if session.state.seq > seq_before else None)
