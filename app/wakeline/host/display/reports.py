"""Sessions as text, for the commands that print them."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime

from wakeline.core import events as e
from wakeline.core.codec import encode
from wakeline.core.costs import cost_text
from wakeline.core.flow_state import FlowState
from wakeline.core.state import State
from wakeline.core.text import count, fenced, revealed, revealed_start
from wakeline.core.tool_traits import ToolKind
from wakeline.core.values import Json, Settings, Usage
from wakeline.host.display.chat import Chat
from wakeline.host.display.flow_text import flow_message, wait_line
from wakeline.host.display.items import OUTCOME_WORDS, Call, Item, Message, Notice, Receipt, Reply
from wakeline.host.display.liveness import Liveness
from wakeline.host.display.model_text import fallback_remark
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.bodies import rebuild_requests

NOT_REVIEWED = e.ReviewFinished((), doubt="The answer was not reviewed.")
_STAGE_WORDS = {
    "ok": "finished",
    "failed": "finished",
    "queued": "never started",
    "waiting": "waits for you",
    **OUTCOME_WORDS,
}


def local_time(stamp: str, form: str = "%Y-%m-%d %H:%M") -> str:
    return datetime.fromisoformat(stamp).astimezone().strftime(form)


def usage_line(usage: Usage) -> str:
    about = "about " if usage.estimated else ""
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    line = f"{about}{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out"
    cost = cost_text(usage, exact=True)
    return f"{line}, {cost}" if cost else line


def usage_result(usage: Usage) -> Json:
    """Return the `usage` of `--output json`."""
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cost_usd": usage.cost_usd,
        "cost_complete": not usage.unpriced,
    }


def pending_calls(state: State) -> list[Json]:
    asking = (open_call.call for open_call in state.all_calls if open_call.phase == "asking")
    return [{"tool": call.name, "arguments": call.arguments} for call in asking]


def open_calls(state: State, *, live: bool = False) -> list[str]:
    """Say where each call of the latest reply stands, while any of them has no result.

    `live` is whether a process is working on the session now.
    """
    if not state.calls or not state.turn or not state.turn.reply:
        return []
    since = [record for record in state.history if record.seq >= state.turn.reply.seq]
    calls = (item for item in Chat(since).items if isinstance(item, Call) and item.tool)
    liveness = Liveness.of_process(is_alive=live)
    lines = []
    for call in calls:
        stage = liveness.stage(call)
        if call.traits.kind is ToolKind.DELEGATION and call.stage == "running":
            word = "under way"
        else:
            word = _STAGE_WORDS.get(stage, stage)
        lines.append(f"{word}: {revealed_start(call.summary)}")
    for subagent in state.subagents:
        lines += [f"{line} ({subagent.started.label})" for line in open_calls(subagent.state, live=live)]
    return lines


def status_lines(session_id: str, state: State, *, live: bool) -> list[str]:
    turn = state.turn
    window = f" of {state.prepared.profile.window:,}" if state.prepared else ""
    doubt = " (a guess)" if state.window_is_guess else ""
    lines = [
        f"Session    {session_id}  {revealed(state.name or state.title, inline=True)}".rstrip(),
        f"Workspace  {revealed(state.workspace, inline=True)}",
        f"Model      {_describe_model(state.settings)}{fallback_remark(state)}",
        f"Modes      {_describe_modes(state.settings)}",
        f"Context    {state.context_tokens:,}{window} tokens{doubt}",
        f"Used       {usage_line(state.usage)} in {count(state.turns, 'turn')}",
    ]
    if turn:
        status = Liveness.of_process(is_alive=live).status(turn.status)
        lines.append(f"Turn       {status} after {count(turn.spent.steps, 'step')}. {turn.error or ''}".rstrip())
    waits = []
    if flow := state.flow:
        lines.append(f"Flow       {flow.run.name} ({flow.run.source})")
        waits = [wait_line(wait) for wait in flow.waits.values()]
    return lines + [f"           {line}" for line in (*waits, *open_calls(state, live=live))]


def _describe_model(settings: Settings) -> str:
    model = settings.model_name if settings.model else "not chosen yet"
    return f"{model} at {settings.base_url}" if settings.base_url else model


def _describe_modes(settings: Settings) -> str:
    modes = [f"approvals {settings.approvals}", f"effort {settings.effort or 'default'}", f"agent {settings.agent}"]
    if settings.plan:
        modes.append("plan")
    if settings.review:
        modes.append("review")
    if settings.sandbox:
        modes.append("sandbox")
    if settings.executor:
        modes.append(f"tools on {settings.executor}")
    return ", ".join(modes)


def item_text(item: Item, *, full: bool = False) -> str:
    """Return an item as Markdown, which also reads well as it is. `full` adds each call's diff or output."""
    match item:
        case Message(text=text):
            return f"## You\n\n{text}" if full else f"You: {text}"
        case Reply(text=text, stage=stage):
            if stage == "cut":
                text += "\n\n*(cut off)*"
            if not text:
                return ""
            return f"## wakeline\n\n{text}" if full else f"wakeline: {text}"
        case Call():
            line = f"- {revealed_start(item.title, 200)} ({OUTCOME_WORDS.get(item.stage, item.stage)})"
            if full and item.diff:
                return f"{line}\n\n{fenced(item.diff, 'diff')}"
            if full and item.output:
                return f"{line}\n\n{fenced(item.output)}"
            return line
        case Notice(text=text):
            return "> " + text.replace("\n", "\n> ")
        case Receipt(text=text):
            return fenced(text, "text") if full else text


def conversation(records: list[e.Record], *, last: int | None = None, full: bool = False) -> str:
    """Return the conversation as text. `last` keeps only that many of the user's messages and the model's answers."""
    items = Chat(records).items
    message_indexes = [index for index, item in enumerate(items) if isinstance(item, Message | Reply) and item.text]
    start = message_indexes[-last] if last and len(message_indexes) > last else 0
    text = "\n\n".join(filter(None, (item_text(item, full=full) for item in items[start:])))
    return _inert(text) if full else text


def export(title: str, records: list[e.Record]) -> str:
    """Return the whole conversation as a Markdown document with no live HTML."""
    heading = _inert(f"# {revealed(title, inline=True)}")
    return f"{heading}\n\n{conversation(records, full=True)}"


def _inert(markdown: str) -> str:
    from wakeline.host.display.inert_markdown import inert  # Quick commands are spared its parser.

    return inert(markdown)


def model_calls(records: list[e.Record], blobs: Blobs) -> Iterator[Json]:
    """Yield each request as it went out, with what came of it. `request` is None if damage has lost it."""
    outcomes = _outcomes_by_request(records)
    for request in rebuild_requests(records, blobs):
        record = request.record
        assert isinstance(record.event, e.ModelRequested)
        body = request.read()
        outcome = outcomes.get(record.seq)
        call: Json = {"seq": record.seq, "time": record.time}
        if record.thread:
            call["thread"] = record.thread
        yield call | {
            "model": record.event.model,
            "url": record.event.url,
            "request": json.loads(body) if body else None,
            "response": encode(outcome) if outcome else None,
        }


def _outcomes_by_request(records: list[e.Record]) -> dict[int, e.Record]:
    """Return the reply or failure that each request came to, by the request's seq."""
    outcomes: dict[int, e.Record] = {}
    latest_request: dict[str, int] = {}  # by thread
    for record in records:
        if isinstance(record.event, e.ModelRequested):
            latest_request[record.thread] = record.seq
        elif isinstance(record.event, e.ModelOutcome):
            outcomes.setdefault(latest_request.get(record.thread, 0), record)
    return outcomes


def review_result(review: e.ReviewFinished) -> Json:
    findings = [asdict(finding) for finding in review.findings]
    return {"passed": not findings and not review.doubt, "findings": findings, "doubt": review.doubt or None}


def review_failure(result: Json) -> str:
    """Say in a line why a review, as `review_result` gives it, did not pass."""
    left_open = f"It leaves {count(len(result['findings']), 'finding')} open." if result.get("findings") else ""
    return " ".join(filter(None, ["The review did not pass.", left_open, result.get("doubt")]))


def _current_review(state: State) -> e.ReviewFinished | None:
    """Return the latest review. In review mode, an answer that has had none counts as one that did not pass."""
    turn = state.turn
    has_answered = turn and (turn.response or turn.status == "completed")
    if turn and has_answered and state.settings.review and not turn.reviewed:
        return NOT_REVIEWED
    return state.review


def turn_result(session_id: str, state: State) -> Json:
    """Return what `--output json` prints."""
    turn = state.turn
    status = turn.status if turn else None
    usage = turn.usage if turn else Usage()
    result: Json = {
        "session_id": session_id,
        "status": "interrupted" if status in ("paused", "cancelled") else status,
        "response": turn.response if turn else "",
        "model": _answering_model(state),
        "usage": usage_result(usage),
        "files_changed": sorted(turn.files_changed) if turn else [],
        "pending": pending_calls(state),
        "error": turn.error if turn else None,
    }
    if state.outages:
        result["fallbacks"] = [
            {"from": outage.failed.name, "to": outage.fallback.name, "error": outage.error} for outage in state.outages
        ]
    if review := _current_review(state):
        result["review"] = review_result(review)
    if state.flow:
        result |= flow_result(state.flow)
    return result


def _answering_model(state: State) -> str | None:
    """Name the model that gave the turn's latest reply. Each node of a flow has its own, so a flow has none."""
    reply = state.turn.reply if state.turn else None
    return reply.event.model if reply and isinstance(reply.event, e.ModelReplied) else None


def flow_result(flow: FlowState) -> Json:
    messages = [flow_message(record.event) for record in flow.results]
    waits = [{"node": wait.place.node, "key": wait.key or None, "until": wait.until or None} for wait in flow.awaited]
    return {
        "output": flow.finished.output if flow.finished else None,
        "messages": [message.text for message in messages if message],
        "waits": waits,
    }
