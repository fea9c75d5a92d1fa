"""From the user's answer to the event that records it."""

import json
from dataclasses import replace

from wakeline.core import events as e
from wakeline.core.answers import (
    AcceptPlan,
    Answer,
    Approve,
    Deny,
    EditArguments,
    Reply,
    asks_before_edits,
    match_choice,
)
from wakeline.core.errors import UsageError
from wakeline.core.plans import check_plan, read_plan
from wakeline.core.state import OpenCall
from wakeline.core.values import Settings
from wakeline.ledger.journal import Journal


def event_for(answer: Answer, open_call: OpenCall, journal: Journal) -> e.Event:
    """Return the event that records the answer. Raise UsageError if it does not fit what was asked."""
    match answer, open_call.asked:
        case Approve(extent=extent), e.ApprovalRequested():
            return e.CallDecided(answer.call_id, allowed=True, by="user", detail=_describe_approval(extent))
        case AcceptPlan(edited=None), e.ApprovalRequested(effect="plan"):
            return event_for(Approve(answer.call_id), open_call, journal)
        case AcceptPlan(edited=str(text)), e.ApprovalRequested(effect="plan"):
            check_plan(read_plan(text))
            return event_for(EditArguments(answer.call_id, {"todos": text}), open_call, journal)
        case AcceptPlan(), _:
            raise UsageError("What waits for your answer is not a plan.")
        case Deny(reason=reason), e.ApprovalRequested(effect="plan"):
            why = reason.strip() or "They gave no reason. Think again, or ask them."
            detail = f"The user sent the plan back: {why}\nChange nothing yet. Write a better plan with update_plan."
            return e.CallDecided(answer.call_id, allowed=False, by="user", detail=detail)
        case Deny(reason=reason), _:
            detail = f"Rejected by user: {reason.strip()}" if reason.strip() else "Rejected by user"
            return e.CallDecided(answer.call_id, allowed=False, by="user", detail=detail)
        case EditArguments(arguments=edited), e.ApprovalRequested():
            # The user saw markers where the call has secrets.
            original = json.dumps(journal.true_arguments(open_call.call))
            arguments = json.loads(journal.secrets.unmask(json.dumps(edited), original))
            return e.CallEdited(replace(open_call.call, arguments=arguments), "user")
        case Reply(text=text), e.QuestionAsked() as question:
            return e.CallFinished(answer.call_id, open_call.call.name, "ok", match_choice(question, text))
    raise UsageError("A question is waiting. Answer it with a message, as in --resume ID --prompt TEXT.")


def settings_after(answer: AcceptPlan, settings: Settings) -> Settings:
    """Return the settings with the changes that the user asked for in accepting a plan."""
    if answer.allow_edits and asks_before_edits(settings):
        settings = replace(settings, approvals="edits")
    if answer.leave_plan_mode:
        settings = replace(settings, plan=False)
    return settings


def _describe_approval(extent: str) -> str:
    if extent == "once":
        return "approved"
    if extent == "all":
        return 'answered "all"'
    return f"always allowed in this {extent}"
