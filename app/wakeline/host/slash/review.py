"""The /review command: review mode, a review on demand, and what becomes of each finding."""

import re
from collections.abc import Sequence

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.findings import Findings, NumberedFinding
from wakeline.core.text import count
from wakeline.core.values import FindingDecision
from wakeline.engine.call_traces import find_traces
from wakeline.engine.loop import run_users_command
from wakeline.engine.recovery import settle_all
from wakeline.engine.review import reviewer
from wakeline.engine.runtime import Runtime
from wakeline.host.display.notices import review_lines
from wakeline.host.screens import FlashText
from wakeline.host.session.session import Session
from wakeline.host.slash.arguments import ON_OFF, parse_number, parse_options, parse_switch, split_first_word
from wakeline.host.slash.callers import ANYONE
from wakeline.host.slash.command import Command, Context, Result
from wakeline.host.slash.settings import change_setting

_USAGE = "[on|off|rounds N|now …|send N|dismiss N]"
_NUMBERS = re.compile(r"(?:all(?:\s+|$))|(?:\d{1,9}(?:[\s,]+|$))+", re.ASCII | re.IGNORECASE)


async def review(context: Context, text: str) -> Result:
    session = context.session
    word, rest = split_first_word(text)
    match word.lower():
        case "now":
            return await _review_now(session, rest)
        case "send":
            return await _send_back(session, rest)
        case "dismiss":
            return _dismiss(session, rest)
    rounds = parse_number(rest, session.state.settings.review_max_rounds)
    if word and word.lower() != "rounds":
        await change_setting(session, "review", parse_switch(word, session.state.settings.review))
    await change_setting(session, "review_max_rounds", rounds)
    state = "on" if session.state.settings.review else "off"
    sentence = f"Review mode: {state}, with up to {count(rounds, 'round')}"
    if text:
        return Result(sentence, screen=FlashText())
    if still_open := session.state.findings.open:
        return Result("\n".join([sentence, "Open findings:", *map(str, still_open)]))
    return Result(sentence)


async def _review_now(session: Session, text: str) -> Result:
    words, options = parse_options(text, f"/review {_USAGE}", bare=("staged", "cached"))

    async def work(runtime: Runtime) -> str:
        if runtime.approver.unreadable:  # The check would have to ask, which only a turn can do.
            raise UsageError(f"{' '.join(runtime.approver.unreadable)} Mend that, then try again.")
        scope, diffs = await reviewer.changes_to_review(runtime, words, staged=bool(options))
        began = runtime.state.seq
        settle_all(runtime, await find_traces(runtime), "the user asked for a review instead")
        reviewer.start_check(runtime)
        await run_users_command(runtime)
        return review_lines(await reviewer.review_changes(runtime, scope, diffs, began=began))

    if session.state.pending:
        raise UsageError("Something is waiting for your answer. Give that first, or /cancel the turn.")
    await session.turns.start_side_job(work)
    return Result(started_side_job=True)


async def _send_back(session: Session, text: str) -> Result:
    chosen, note = _choose(session.state.findings, text)
    heading = "Mend what the review found, or say why it is wrong:"
    await session.messages.send_as_it_is("\n".join([heading, *map(str, chosen), note]).strip())
    _record(session, chosen, "sent_back")
    return Result(started_turn=True)


def _dismiss(session: Session, text: str) -> Result:
    chosen, rest = _choose(session.state.findings, text)
    if rest:
        raise UsageError("Give only the findings' numbers, as in /review dismiss 1 3.")
    _record(session, [finding for finding in chosen if finding.decision != "dismissed"], "dismissed")
    return Result(f"Dismissed {count(len(chosen), 'finding')}.", screen=FlashText())


def _choose(findings: Findings, text: str) -> tuple[Sequence[NumberedFinding], str]:
    """Return the findings whose numbers begin the text, or for `all` those that are open, and the rest of the text."""
    numbers = _NUMBERS.match(text)
    if not numbers:
        raise UsageError("Give a finding's number, or all. /review lists those that are open.")
    rest = text[numbers.end() :]
    if numbers[0].lower().startswith("all"):
        if not findings.open:
            raise UsageError("No finding is open.")
        return findings.open, rest
    chosen = []
    for number in dict.fromkeys(map(int, re.findall(r"\d+", numbers[0]))):
        finding = findings.get(number)
        if not finding:
            raise UsageError(f"There is no finding {number}. /review lists those that are open.")
        chosen.append(finding)
    return chosen, rest


def _record(session: Session, findings: Sequence[NumberedFinding], decision: FindingDecision) -> None:
    for chosen in findings:
        session.journal.append(e.FindingDecided(chosen.number, chosen.finding, decision))


REVIEW = Command(
    "review",
    review,
    _USAGE,
    "Show or switch review mode, review the changes now, or decide on a finding",
    callers=ANYONE,
    choices={
        **ON_OFF,
        "toggle": "",
        "rounds": "The most reviews for one message",
        "now": "The working tree, or all since BASE. Further words say what to look for",
        "now --staged": "What git has staged",
        "send": "Send a finding back to the agent",
        "dismiss": "Dismiss a finding",
    },
)
