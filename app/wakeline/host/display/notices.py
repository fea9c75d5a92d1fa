"""The events that the user is told of in a sentence or two."""

from wakeline.core import events as e
from wakeline.core.checks import remarks, verdict_of
from wakeline.core.findings import NumberedFinding, numbered
from wakeline.core.plans import checklist
from wakeline.core.text import count, one_line, short_count
from wakeline.core.tokens import clipped
from wakeline.host.display.flow_text import wait_line
from wakeline.host.display.items import Button, Notice
from wakeline.host.display.model_text import fallback_line

_ENDINGS = {
    "interrupted": "Interrupted.",
    "paused": "Paused.",
    "cancelled": "Cancelled.",
    "limit": "Stopped at a limit.",
}


def review_verdict(event: e.ReviewFinished) -> str:
    if event.findings:
        return count(len(event.findings), "finding")
    return "no pass" if event.doubt else "nothing found"


def review_heading(event: e.ReviewFinished) -> Notice:
    """Return what is said of a review ahead of its findings."""
    name = f"Review {event.round}" if event.round else "Review"
    if event.subject:
        name += f" of {event.subject}"
    if not event.findings:
        return (
            Notice(f"{name} is no pass. {event.doubt}", "warning") if event.doubt else Notice(f"{name} found nothing.")
        )
    findings = count(len(event.findings), "finding")
    outcome = f"sends {findings} back to the agent" if event.sent_back else f"leaves {findings} open"
    return Notice(f"{event.doubt}\n{name} {outcome}:".lstrip(), "warning")


def review_lines(event: e.ReviewFinished) -> str:
    return "\n".join([review_heading(event).text, *map(str, numbered(event))])


def finding_notice(finding: NumberedFinding) -> Notice:
    """Return a finding as it now stands, with a button for each thing that can still be done about it."""
    send = Button("Send back", f"/review send {finding.number}")
    dismiss = Button("Dismiss", f"/review dismiss {finding.number}")
    match finding.decision:
        case "dismissed":
            return Notice(f"{finding} (dismissed)")
        case "sent_back":  # Dismissing it now keeps the next round from insisting.
            return Notice(f"{finding} (sent back)", buttons=(dismiss,))
    return Notice(str(finding), "error" if finding.finding.severity == "high" else "warning", buttons=(send, dismiss))


def compaction_line(event: e.ConversationCompacted | e.ResultsDropped) -> str:
    tokens = f"about {short_count(event.tokens_before)} → {short_count(event.tokens_after)} tokens"
    if isinstance(event, e.ResultsDropped):
        return f"Dropped {count(len(event.calls), 'old tool result')}, kept as span {event.span} ({tokens})"
    verb = "Left out" if event.cause == "messages" else "Summarised"
    return f"{verb} {count(event.messages, 'message')}, kept as span {event.span} ({tokens})"


def notice_for(event: e.Event) -> Notice | None:
    """Return the notice that an event gives rise to, if any. `Chat` lists the kinds of event that it asks about."""
    match event:
        case e.NoticeShown(text=text, level=level):
            return Notice(text, level)
        case e.RecordsLost(text=text):
            return Notice(text, "warning")
        case e.ModelFailed(retry_in_s=wait_s) if wait_s is not None:
            return Notice(f"{event.error} Retrying in {wait_s:.0f} s (attempt {event.attempt + 1}).", "warning")
        case e.ModelFellBack(repeats=False):
            return Notice(f"{fallback_line(event)}, until your next message. The cause: {event.error}", "warning")
        case e.ResultsDropped():
            return Notice(compaction_line(event))
        case e.GrantAdded(grant=grant):
            return Notice(f"Always allowed from now on: {grant}. /permissions takes it back.")
        case e.NoteAdded(kind="diagnostics", text=text):
            return Notice(text, "warning")
        case e.NoteAdded(kind="budget"):
            return Notice("The turn has passed its soft token budget, so the model was told to wrap up.")
        case e.NoteAdded(kind="continue"):
            return Notice("The turn reached its hard token budget with the plan still open, and continues afresh.")
        case e.PlanUpdated(accepted=True):
            return Notice(f"The plan is accepted:\n{checklist(event.steps)}")
        case e.ReviewFinished():
            return Notice(review_lines(event), review_heading(event).level)
        case e.HookFinished() if event.point != "beforeTool" and (event.output or not event.ok):
            text = f"Hook {one_line(event.command, 60)}: {event.ending.lower()}\n{clipped(event.output, 1000)}"
            return Notice(text.strip(), "info" if event.ok else "warning")
        case e.JobEnded(exit_code=int(code)):
            text = ". ".join([f"Job {event.number} has ended with exit code {code}", *remarks(event.checks, code)])
            has_failed = code != 0 or verdict_of(event.checks) == "failed"
            return Notice(f"{text}.", "warning" if has_failed else "info")
        case e.FileShown(file=file):
            return Notice(f"Attached {file.name}")
        case e.FlowFinished(answer=answer) if not answer.strip():
            return Notice("The flow has finished, with no answer.")
        case e.NodeWaited(idle=False, key=key) if key:
            return Notice(wait_line(event))
        case e.TurnEnded(status=status) if status != "completed":
            if event.error or status == "failed":
                return Notice(event.error or "The turn failed.", "error")
            return Notice(_ENDINGS.get(status, "Stopped."))
    return None
