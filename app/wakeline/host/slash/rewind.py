"""Commands that take turns back, or start again from one."""

from dataclasses import replace
from functools import partial

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.text import count
from wakeline.core.timeline import Point
from wakeline.host.screens import PreviewRewind, Redo, RewindTo, WentBack
from wakeline.host.session import rewinds
from wakeline.host.session.session import Session
from wakeline.host.slash.arguments import (
    parse_number,
)
from wakeline.host.slash.callers import ANYONE
from wakeline.host.slash.command import Command, Context, Result
from wakeline.host.slash.rewind_options import SCOPES, RewindOptions
from wakeline.host.slash.rewind_steps import (
    finish_if_cut_short,
    go_back,
    prepare,
    wants_preview,
)

_RECORDS_OF_A_NEW_SESSION = 2  # Its start, and its settings.


async def _turn_starts(context: Context) -> list[Point]:
    session = context.session
    if starts := [point for point in await rewinds.all_points(session) if point.begins_turn]:
        return starts
    if not context.front_end.stays_open and session.state.seq <= _RECORDS_OF_A_NEW_SESSION:
        raise UsageError("This conversation has no turn yet. -c opens this folder's last session.")
    raise UsageError("This conversation has no turn yet.")


def _require_turns(wanted: int, starts: list[Point]) -> None:
    if wanted > len(starts):
        raise UsageError(f"This conversation has only {count(len(starts), 'turn')}.")


async def rewind(context: Context, text: str) -> Result:
    session = context.session
    options = RewindOptions.parse(text)
    if finished := await finish_if_cut_short(context, "rewind", options):
        return finished
    await prepare(session, options.seen)
    latest = await rewinds.latest_if_rewind(session)
    names_no_point = not (options.subject or options.to_seq)
    if names_no_point and latest and rewinds.is_load(latest):
        return await _reverse(context, replace(options, to_seq=latest.seq))
    point = await _point_to_go_back_to(context, options)
    if wants_preview(context, options):
        return Result(screen=PreviewRewind(RewindTo(point.record.seq), options.scope))
    result = await go_back(session, partial(rewinds.for_rewind, session, point.record.seq), options)
    return replace(result, draft=point.message.text if point.message and options.chat else "")


async def _point_to_go_back_to(context: Context, options: RewindOptions) -> Point:
    if options.to_seq:
        return await rewinds.point_at(context.session, options.to_seq)
    points = await rewinds.all_points(context.session)
    was_just_cleared = bool(points) and isinstance(points[-1].record.event, e.ConversationCleared)
    if was_just_cleared and options.chat and not options.subject:
        return points[-1]
    turns = parse_number(options.subject, 1)
    starts = await _turn_starts(context)
    _require_turns(turns, starts)
    return starts[-turns]


async def redo(context: Context, text: str) -> Result:
    session = context.session
    options = RewindOptions.parse(text)
    if options.subject:
        raise UsageError("/redo reverses one rewind at a time, and takes no number.")
    if finished := await finish_if_cut_short(context, "redo", options):
        return finished
    await prepare(session, options.seen)
    return await _reverse(context, options)


async def _reverse(context: Context, options: RewindOptions) -> Result:
    session = context.session
    planner = partial(rewinds.for_redo, session, options.to_seq)
    if wants_preview(context, options) and options.files:
        plan = await planner()
        if any(file.conflict for file in plan.files):
            return Result(screen=PreviewRewind(Redo(plan.event.reverses), options.scope))
    return await go_back(session, planner, options)


async def retry(context: Context, text: str) -> Result:
    session = context.session
    if text:
        raise UsageError("/retry sends a message again as it was. To change it first, use /rewind.")
    session.work.require_idle()
    await session.preparation.recover(give_up=False)
    latest = await rewinds.latest_if_rewind(session)
    seq = latest.event.message if latest and isinstance(latest.event, e.Rewound) else 0
    if not seq:
        seq = (await _turn_starts(context))[-1].record.seq
        result = await go_back(session, partial(rewinds.for_rewind, session, seq), RewindOptions())
        if not context.front_end.shows_conversation:
            session.audience.tell(result.text)
    message = next(record.event for record in session.journal.records if record.seq == seq)
    assert isinstance(message, e.MessageSent | e.MessageDelivered)
    await _send_again(session, message)
    return Result(started_turn=True)


async def _send_again(session: Session, message: e.MessageSent | e.MessageDelivered) -> None:
    """Send a message once more, with its attachments as they were."""
    await session.preparation.get_ready(needs_model=False)
    again = e.MessageSent(message.text, message.images, message.files)
    if isinstance(message, e.MessageSent) and message.flow and not message.flow.is_agent:
        await session.turns.begin(replace(again, flow=session.flows.rerun_of(message.flow)))
    else:
        await session.turns.begin(await session.turns.prepare_message(again))


async def fork(context: Context, text: str) -> Result:
    session = context.session
    options = RewindOptions.parse(text)
    await prepare(session, options.seen)
    starts = await _turn_starts(context)
    records = list(session.journal.records)
    turns = parse_number(options.subject, len(starts))
    _require_turns(turns, starts)

    draft = ""
    if options.to_seq:
        point = await rewinds.point_at(session, options.to_seq)
        records = [record for record in records if record.seq < point.record.seq]
        draft = point.message.text if point.message else ""
    elif turns < len(starts):
        records = [record for record in records if record.seq < starts[turns].record.seq]
    forked = await context.pool.fork(session, session.id, records, context.front_end)
    report = f"Session {forked.id} begins with {count(forked.state.turns, 'turn')} of {session.id}."
    return Result(f"{report} No file was changed.", switch_to=forked, screen=WentBack(), draft=draft)


COMMANDS = (
    Command(
        "rewind",
        rewind,
        "[N] [--files|--chat]",
        "Take back the last N turns, or any step",
        callers=ANYONE,
        aliases=("undo",),
        choices=SCOPES,
    ),
    Command("redo", redo, "", "Reverse the last rewind", callers=ANYONE),
    Command("retry", retry, "", "Take back the last turn, and send its message again", callers=ANYONE),
    Command("fork", fork, "[N]", "Start a new session from this one, or from its first N turns", callers=ANYONE),
)
