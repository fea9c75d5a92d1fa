"""Commands that take turns back, or start again from one."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial

from wakeline.config.environment import expand_user
from wakeline.core import events as e
from wakeline.core.answers import Offer
from wakeline.core.errors import UsageError
from wakeline.core.text import count, one_line
from wakeline.core.timeline import Point
from wakeline.engine.rewind.plans import Plan
from wakeline.engine.rewind.restorations import Choice
from wakeline.engine.rewind.rewinder import carry_out
from wakeline.host.screens import PreviewRewind, Redo, RewindScope, RewindTo, WentBack
from wakeline.host.session import rewinds
from wakeline.host.session.previews import require_same_outcome, require_same_position
from wakeline.host.session.session import Session
from wakeline.host.slash.callers import ANYONE
from wakeline.host.slash.command import Command, Context, Result, number, words_of

SCOPES = {"--files": "Only the files", "--chat": "Only the conversation"}
_CHOICES: dict[str, Choice] = {"--keep": "keep", "--merge": "merge", "--restore": "restore"}
_OPTIONS = "--files, --chat, --yes, --to EVENT, and --keep, --merge or --restore PATH"
_MOST_ASKED = 20
_MOST_OFFERED_LINES = 12

Planner = Callable[[], Awaitable[Plan]]


@dataclass
class Wishes:
    subject: str = ""
    chat: bool = True
    files: bool = True
    unasked: bool = False
    to: int = 0
    choices: dict[str, Choice] = field(default_factory=dict)  # by path, with * for every conflict
    seen: str = ""  # the session's position when a screen showed it
    preview: str = ""  # the key of the plan that the screen showed

    @classmethod
    def of(cls, given: list[str]) -> "Wishes":
        wishes, words, flags = cls(), iter(given), set()
        for word in words:
            if word in (*_CHOICES, "--to", "--seen", "--preview") and (value := next(words, "")):
                if word == "--to":
                    wishes.to = number(value.removeprefix("#"), 0)
                elif word == "--seen":
                    wishes.seen = value
                elif word == "--preview":
                    wishes.preview = value
                else:
                    wishes.choices[os.path.normpath(expand_user(value))] = _CHOICES[word]
            elif word in (*SCOPES, "--yes"):
                flags.add(word)
            elif word.startswith("--"):
                raise UsageError(f"{one_line(word)} is not an option here, or lacks its value. There are {_OPTIONS}.")
            else:
                wishes.subject = f"{wishes.subject} {word}".strip()
        scopes = flags & SCOPES.keys() or SCOPES.keys()
        return replace(wishes, chat="--chat" in scopes, files="--files" in scopes, unasked="--yes" in flags)

    @property
    def scope(self) -> RewindScope:
        if self.chat and self.files:
            return "both"
        return "chat" if self.chat else "files"


async def ready(session: Session, seen: str = "") -> None:
    """`seen` is the position that a screen showed, if the command comes from one."""
    if seen:
        require_same_position(seen, session.position)
    session.work.require_idle()
    await session.preparation.recover()


async def finish_instead(context: Context, command: str, wishes: Wishes) -> Result | None:
    """Giving a command again after it was cut short finishes it, and must not take back one turn more."""
    session = context.session
    if wishes.preview or rewinds.cut_short(session, context.front_end) != command:
        return None
    session.work.require_idle()
    account = await session.preparation.recover(give_up="keep" in wishes.choices.values())
    return Result(account or "That finished what had been cut short, and did nothing more.", screen=WentBack())


async def go_back(session: Session, planner: Planner, wishes: Wishes) -> Result:
    plan, choices = await agree_on(session, planner, wishes)
    return await follow(session, plan, choices, wishes)


async def agree_on(session: Session, planner: Planner, wishes: Wishes) -> tuple[Plan, dict[str, Choice]]:
    """Give the plan and the user's choices, or refuse if it would no longer do what the user was shown.

    Each conflict that the wishes leave open is put to the user, if there is one. This changes nothing.
    """
    seen = wishes.seen or session.position
    shown = session.previews.find(wishes.preview) if wishes.preview else await planner()
    choices = _given_choices(session, shown, wishes)
    answers = await _ask_about_conflicts(session, shown, choices) if wishes.files and not wishes.unasked else {}
    choices |= answers
    plan = shown
    if wishes.preview or answers:
        require_same_position(seen, session.position)  # first, as there may be nothing left to plan for
        plan = await planner()
        require_same_outcome(shown, plan, choices, files=wishes.files)
    require_same_position(seen, session.position)
    return plan, choices


def _given_choices(session: Session, plan: Plan, wishes: Wishes) -> dict[str, Choice]:
    conflicts = {each.delta.path for each in plan.files if each.conflict}
    root = session.checkout.root
    names = {name: x.delta.path for x in plan.files for name in (x.delta.shown, x.delta.path, str(root / x.delta.path))}
    if unknown := [name for name in wishes.choices if name != "*" and name not in names]:
        raise UsageError(f"{unknown[0]} is not among the files that would change, so nothing was done. Check the path.")
    choices = dict.fromkeys(conflicts, wishes.choices["*"]) if "*" in wishes.choices else {}
    return choices | {names.get(name, name): choice for name, choice in wishes.choices.items()}


async def _ask_about_conflicts(session: Session, plan: Plan, settled: dict[str, Choice]) -> dict[str, Choice]:
    unsettled = {each.delta.path for each in plan.files if each.conflict} - settled.keys()
    confirm = session.audience.confirm
    if not confirm or not unsettled:
        return {}
    answers: dict[str, Choice] = {}
    shown = await asyncio.to_thread(rewinds.show, session, plan)
    for each in [x for x in shown if x.restoration.delta.path in unsettled][:_MOST_ASKED]:
        lines = str(each.restored).split("\n")
        if len(lines) > _MOST_OFFERED_LINES:
            lines = [*lines[:_MOST_OFFERED_LINES], "…"]
        delta = each.restoration.delta
        verb = "Move back" if delta.moved_to else "Restore" if delta.after else "Remove"
        title = f"{verb} {each.restored.name}, although {each.restoration.conflict}?"
        agreed = await confirm(Offer(title, "\n".join(lines), "Go ahead, and keep a copy", "Leave it"))
        answers[delta.path] = "restore" if agreed else "keep"
    return answers


async def follow(session: Session, plan: Plan, choices: dict[str, Choice], wishes: Wishes) -> Result:
    """Carry out a plan that has been agreed on."""
    if (wishes.chat and plan.event.to is not None) or (wishes.files and plan.files):
        await session.turns.come_to_rest()
    before = session.state.seq
    text = await carry_out(session.runtime, plan, chat=wishes.chat, files=wishes.files, choices=choices)
    return Result(text, screen=WentBack() if session.state.seq > before else None)


async def _turn_starts(context: Context) -> list[Point]:
    session = context.session
    if starts := [point for point in await rewinds.all_points(session) if point.begins_turn]:
        return starts
    advice = "" if context.front_end.stays_open or session.state.seq > 2 else " -c opens this folder's last session."
    raise UsageError(f"This conversation has no turn yet.{advice}")


async def rewind(context: Context, text: str) -> Result:
    session = context.session
    wishes = Wishes.of(words_of(text))
    if finished := await finish_instead(context, "rewind", wishes):
        return finished
    await ready(session, wishes.seen)
    latest = await rewinds.latest_if_rewind(session)
    if (
        latest
        and isinstance(latest.event, e.Rewound)
        and latest.event.cause == "load"
        and not (wishes.subject or wishes.to)
    ):
        return await _reverse(context, replace(wishes, to=latest.seq))
    last = (await rewinds.all_points(session))[-1:]
    if wishes.to:
        point = await rewinds.point_at(session, wishes.to)
    elif last and isinstance(last[0].record.event, e.ConversationCleared) and wishes.chat and not wishes.subject:
        point = last[0]
    elif (turns := number(wishes.subject, 1)) > len(starts := await _turn_starts(context)):
        raise UsageError(f"This conversation has only {count(len(starts), 'turn')}.")
    else:
        point = starts[-turns]
    if context.front_end.shows(PreviewRewind) and not wishes.unasked:
        return Result(screen=PreviewRewind(RewindTo(point.record.seq), wishes.scope))
    result = await go_back(session, partial(rewinds.for_rewind, session, point.record.seq), wishes)
    return replace(result, draft=point.message.text if point.message and wishes.chat else "")


async def redo(context: Context, text: str) -> Result:
    session = context.session
    wishes = Wishes.of(words_of(text))
    if wishes.subject:
        raise UsageError("/redo reverses one rewind at a time, and takes no number.")
    if finished := await finish_instead(context, "redo", wishes):
        return finished
    await ready(session, wishes.seen)
    return await _reverse(context, wishes)


async def _reverse(context: Context, wishes: Wishes) -> Result:
    session = context.session
    planner = partial(rewinds.for_redo, session, wishes.to)
    if context.front_end.shows(PreviewRewind) and not wishes.unasked and wishes.files:
        plan = await planner()
        if any(each.conflict for each in plan.files):
            return Result(screen=PreviewRewind(Redo(plan.event.reverses), wishes.scope))
    return await go_back(session, planner, wishes)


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
        result = await go_back(session, partial(rewinds.for_rewind, session, seq), Wishes())
        if not context.front_end.shows_conversation:
            session.audience.tell(result.text)
    message = next(each.event for each in session.journal.records if each.seq == seq)
    assert isinstance(message, e.MessageSent | e.MessageDelivered)
    await _send_again(session, message)
    return Result(started_turn=True)


async def _send_again(session: Session, message: e.MessageSent | e.MessageDelivered) -> None:
    """Send a message once more, with its attachments as they were."""
    await session.preparation.get_ready(needs_model=False)
    again = e.MessageSent(message.text, message.images, message.files)
    if isinstance(message, e.MessageSent) and message.flow and not message.flow.is_agent:
        session.turns.begin(replace(again, flow=session.flows.again(message.flow)))
    else:
        session.turns.begin(await session.turns.prepare_message(again))


async def fork(context: Context, text: str) -> Result:
    session = context.session
    wishes = Wishes.of(words_of(text))
    await ready(session, wishes.seen)
    starts, records = await _turn_starts(context), list(session.journal.records)
    if (turns := number(wishes.subject, len(starts))) > len(starts):
        raise UsageError(f"This conversation has only {count(len(starts), 'turn')}.")
    point = await rewinds.point_at(session, wishes.to) if wishes.to else next(iter(starts[turns:]), None)
    kept = [record for record in records if not point or record.seq < point.record.seq]
    forked = await context.pool.fork(session, session.id, kept, context.front_end)
    said = f"Session {forked.id} begins with {count(forked.state.turns, 'turn')} of {session.id}."
    draft = point.message.text if wishes.to and point and point.message else ""
    return Result(f"{said} No file was changed.", switch_to=forked, screen=WentBack(), draft=draft)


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
