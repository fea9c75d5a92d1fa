"""Commands that take turns back, or start again from one."""

import asyncio
import os
from dataclasses import dataclass, field, replace

from wakeline.config.environment import expanded
from wakeline.core import events as e
from wakeline.core.commands import Offer
from wakeline.core.errors import UsageError
from wakeline.core.text import count, one_line
from wakeline.core.timeline import Point
from wakeline.engine.rewind.plans import Choice, Plan
from wakeline.engine.rewind.rewinding import carry_out
from wakeline.host import going_back
from wakeline.host.session import Session
from wakeline.host.slash.command import Command, Result, number, words_of

SCOPES = {"--files": "Only the files", "--chat": "Only the conversation"}
_CHOICES: dict[str, Choice] = {"--keep": "keep", "--merge": "merge", "--restore": "restore"}
_OPTIONS = "--files, --chat, --yes, --to EVENT, and --keep, --merge or --restore PATH"
_MOST_ASKED = 20
_MOST_OFFERED_LINES = 12


@dataclass
class Wishes:
    subject: str = ""
    chat: bool = True
    files: bool = True
    unasked: bool = False
    to: int = 0
    choices: dict[str, Choice] = field(default_factory=dict)  # by path, with * for every conflict

    @classmethod
    def of(cls, given: list[str]) -> "Wishes":
        wishes, words, flags = cls(), iter(given), set()
        for word in words:
            if word in (*_CHOICES, "--to") and (value := next(words, "")):
                if word == "--to":
                    wishes.to = number(value.removeprefix("#"), 0)
                else:
                    wishes.choices[os.path.normpath(expanded(value))] = _CHOICES[word]
            elif word in (*SCOPES, "--yes"):
                flags.add(word)
            elif word.startswith("--"):
                raise UsageError(f"{one_line(word)} is not an option here, or lacks its value. There are {_OPTIONS}.")
            else:
                wishes.subject = f"{wishes.subject} {word}".strip()
        scopes = flags & SCOPES.keys() or SCOPES.keys()
        return replace(wishes, chat="--chat" in scopes, files="--files" in scopes, unasked="--yes" in flags)

    def on_screen(self, subject: object) -> str:
        """As a view's subject."""
        return f"{'both' if self.chat and self.files else 'chat' if self.chat else 'files'} {subject}"


async def ready(session: Session) -> None:
    session.require_idle()
    await session.recover()


async def go_back(session: Session, plan: Plan, wishes: Wishes) -> Result:
    """Each conflict that the wishes leave open is put to the user, if there is one."""
    conflicts = {each.delta.path for each in plan.files if each.conflict}
    root = session.project.root
    names = {name: x.delta.path for x in plan.files for name in (x.delta.shown, x.delta.path, str(root / x.delta.path))}
    if unknown := [name for name in wishes.choices if name != "*" and name not in names]:
        raise UsageError(f"{unknown[0]} is not among the files that would change, so nothing was done. Check the path.")
    choices = dict.fromkeys(conflicts, wishes.choices["*"]) if "*" in wishes.choices else {}
    choices |= {names.get(name, name): choice for name, choice in wishes.choices.items()}
    if (confirm := session.host.confirm) and wishes.files and not wishes.unasked and conflicts - choices.keys():
        shown = await asyncio.to_thread(going_back.show, session, plan)
        for each in [x for x in shown if x.restoration.delta.path in conflicts - choices.keys()][:_MOST_ASKED]:
            lines = str(each.restored).split("\n")
            detail = "\n".join([*lines[:_MOST_OFFERED_LINES], *["…"] * (len(lines) > _MOST_OFFERED_LINES)])
            verb = "Restore" if each.restoration.delta.after else "Remove"
            title = f"{verb} {each.restored.name}, although {each.restoration.conflict}?"
            agreed = await confirm(Offer(title, detail, "Go ahead, and keep a copy", "Leave it"))
            choices[each.restoration.delta.path] = "restore" if agreed else "keep"
    if (wishes.chat and plan.event.to is not None) or (wishes.files and plan.files):
        await session.come_to_rest()
    before = session.state.seq
    text = await carry_out(session.runtime, plan, chat=wishes.chat, files=wishes.files, choices=choices)
    return Result(text, view="rewound" if session.state.seq > before else None)


async def _turn_starts(session: Session) -> list[Point]:
    if starts := [point for point in await going_back.all_points(session) if point.begins_turn]:
        return starts
    advice = "" if session.host.has_screens or session.state.seq > 2 else " -c opens this folder's last session."
    raise UsageError(f"This conversation has no turn yet.{advice}")


async def rewind(session: Session, text: str) -> Result:
    wishes = Wishes.of(words_of(text))
    await ready(session)
    latest = await going_back.latest_if_rewind(session)
    if (
        latest
        and isinstance(latest.event, e.Rewound)
        and latest.event.cause == "load"
        and not (wishes.subject or wishes.to)
    ):
        return await _reverse(session, replace(wishes, to=latest.seq))
    last = (await going_back.all_points(session))[-1:]
    if wishes.to:
        point = await going_back.point_at(session, wishes.to)
    elif last and isinstance(last[0].record.event, e.ConversationCleared) and wishes.chat and not wishes.subject:
        point = last[0]
    elif (turns := number(wishes.subject, 1)) > len(starts := await _turn_starts(session)):
        raise UsageError(f"This conversation has only {count(len(starts), 'turn')}.")
    else:
        point = starts[-turns]
    if session.host.has_screens and not wishes.unasked:
        return Result(view="rewind", subject=wishes.on_screen(point.record.seq))
    result = await go_back(session, await going_back.for_rewind(session, point.record.seq), wishes)
    return replace(result, draft=point.message.text if point.message and wishes.chat else "")


async def redo(session: Session, text: str) -> Result:
    wishes = Wishes.of(words_of(text))
    if wishes.subject:
        raise UsageError("/redo reverses one rewind at a time, and takes no number.")
    await ready(session)
    return await _reverse(session, wishes)


async def _reverse(session: Session, wishes: Wishes) -> Result:
    plan = await going_back.for_redo(session, wishes.to)
    if session.host.has_screens and not wishes.unasked and wishes.files and any(each.conflict for each in plan.files):
        return Result(view="redo", subject=wishes.on_screen(plan.event.reverses))
    return await go_back(session, plan, wishes)


async def retry(session: Session, text: str) -> Result:
    if text:
        raise UsageError("/retry sends a message again as it was. To change it first, use /rewind.")
    await ready(session)
    latest = await going_back.latest_if_rewind(session)
    seq = latest.event.message if latest and isinstance(latest.event, e.Rewound) else 0
    if not seq:
        seq = (await _turn_starts(session))[-1].record.seq
        result = await go_back(session, await going_back.for_rewind(session, seq), Wishes())
        if not session.host.has_screens:
            session.host.tell(result.text)
    message = next(each.event for each in session.journal.records if each.seq == seq)
    assert isinstance(message, e.MessageSent | e.MessageDelivered)
    await session.resend(message)
    return Result(started=True)


async def fork(session: Session, text: str) -> Result:
    wishes = Wishes.of(words_of(text))
    await ready(session)
    starts, records = await _turn_starts(session), list(session.journal.records)
    if (turns := number(wishes.subject, len(starts))) > len(starts):
        raise UsageError(f"This conversation has only {count(len(starts), 'turn')}.")
    point = await going_back.point_at(session, wishes.to) if wishes.to else next(iter(starts[turns:]), None)
    kept = [record for record in records if not point or record.seq < point.record.seq]
    forked = await session.host.fork(session, session.journal.id, kept)
    said = f"Session {forked.journal.id} begins with {count(forked.state.turns, 'turn')} of {session.journal.id}."
    draft = point.message.text if wishes.to and point and point.message else ""
    return Result(f"{said} No file was changed.", switch_to=forked, view="rewound", draft=draft)


COMMANDS = (
    Command("rewind", rewind, "[N] [--files|--chat]", "Take back the last N turns, or any step", ("undo",), SCOPES),
    Command("redo", redo, "", "Reverse the last rewind"),
    Command("retry", retry, "", "Take back the last turn, and send its message again"),
    Command("fork", fork, "[N]", "Start a new session from this one, or from its first N turns"),
)
