"""Sessions as text, for the commands that print them."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime

from wakeline.core import events as e
from wakeline.core.codec import encode
from wakeline.core.flow_state import FlowState
from wakeline.core.state import State
from wakeline.core.text import count, fenced, revealed, revealed_start
from wakeline.core.values import Json, Usage
from wakeline.host.display.chat import Chat
from wakeline.host.display.flow_text import flow_message, wait_line
from wakeline.host.display.items import OUTCOME_WORDS, Call, Item, Message, Notice, Receipt, Reply
from wakeline.host.liveness import Liveness
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.bodies import rebuild_requests

NOT_REVIEWED = e.ReviewFinished((), doubt="The answer was not reviewed.")


def local_time(stamp: str, form: str = "%Y-%m-%d %H:%M") -> str:
    return datetime.fromisoformat(stamp).astimezone().strftime(form)


def usage_line(usage: Usage) -> str:
    about = "about " if usage.estimated else ""
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    cost = ", price unknown" if usage.unpriced else f", ${usage.cost_usd:.4f}" if usage.cost_usd else ""
    return f"{about}{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out{cost}"


def pending_calls(state: State) -> list[Json]:
    asking = (open_call.call for open_call in state.all_calls if open_call.phase == "asking")
    return [{"tool": call.name, "arguments": call.arguments} for call in asking]


def open_calls(state: State, *, live: bool = False) -> list[str]:
    """Where each call of the latest reply stands, while any of them has no result. `live`: it is at work now."""
    if not state.calls or not state.turn or not state.turn.reply:
        return []
    since = [record for record in state.history if record.seq >= state.turn.reply.seq]
    calls = (item for item in Chat(since).items if isinstance(item, Call) and item.tool)
    words = {"ok": "finished", "failed": "finished", "queued": "never started", "waiting": "waits for you"}
    words |= OUTCOME_WORDS
    liveness = Liveness.of_process(is_alive=live)
    lines = []
    for call in calls:
        stage = liveness.stage(call)
        word = "under way" if call.tool == "delegate" and call.stage == "running" else words.get(stage, stage)
        lines.append(f"{word}: {revealed_start(call.summary)}")
    return lines + [
        f"{line} ({each.started.label})" for each in state.subagents for line in open_calls(each.state, live=live)
    ]


def status_lines(session_id: str, state: State, *, live: bool) -> list[str]:
    settings, turn = state.settings, state.turn
    model = settings.model_name if settings.model else "not chosen yet"
    window = f" of {state.prepared.profile.window:,}" if state.prepared else ""
    lines = [
        f"Session    {session_id}  {revealed(state.name or state.title, inline=True)}".rstrip(),
        f"Workspace  {revealed(state.workspace, inline=True)}",
        f"Model      {model}" + (f" at {settings.base_url}" if settings.base_url else ""),
        f"Modes      approvals {settings.approvals}, effort {settings.effort or 'default'}, agent {settings.agent}"
        + ", plan" * settings.plan
        + ", review" * settings.review
        + ", sandbox" * settings.sandbox
        + f", tools on {settings.executor}" * bool(settings.executor),
        f"Context    {state.context_tokens:,}{window} tokens",
        f"Used       {usage_line(state.usage)} in {count(state.turns, 'turn')}",
    ]
    if turn:
        status = Liveness.of_process(is_alive=live).status(turn.status)
        lines.append(f"Turn       {status} after {count(turn.spent.steps, 'step')}. {turn.error or ''}".rstrip())
    waits = []
    if flow := state.flow:
        lines.append(f"Flow       {flow.run.name} ({flow.run.source})")
        waits = [wait_line(each) for each in flow.waits.values()]
    return lines + [f"           {line}" for line in (*waits, *open_calls(state, live=live))]


def item_text(item: Item, *, full: bool = False) -> str:
    """Markdown, which also reads well as it is. `full` adds each call's diff or output."""
    match item:
        case Message(text=text):
            return f"## You\n\n{text}" if full else f"You: {text}"
        case Reply(text=text, stage=stage):
            text += "\n\n*(cut off)*" if stage == "cut" else ""
            return text and (f"## wakeline\n\n{text}" if full else f"wakeline: {text}")
        case Call():
            line = f"- {revealed_start(item.title, 200)} ({OUTCOME_WORDS.get(item.stage, item.stage)})"
            detail = fenced(item.diff, "diff") if item.diff else fenced(item.output) if item.output else ""
            return f"{line}\n\n{detail}" if full and detail else line
        case Notice(text=text):
            return "> " + text.replace("\n", "\n> ")
        case Receipt(text=text):
            return fenced(text, "text") if full else text


def conversation(records: list[e.Record], *, last: int | None = None, full: bool = False) -> str:
    """`last` counts the user's messages and the model's answers."""
    items = Chat(records).items
    spoken = [at for at, item in enumerate(items) if isinstance(item, Message | Reply) and item.text]
    start = spoken[-last] if last and len(spoken) > last else 0
    text = "\n\n".join(filter(None, (item_text(item, full=full) for item in items[start:])))
    return _inert(text) if full else text


def export(title: str, records: list[e.Record]) -> str:
    """Give the whole conversation as a Markdown document with no live HTML."""
    heading = _inert(f"# {revealed(title, inline=True)}")
    return f"{heading}\n\n{conversation(records, full=True)}"


def _inert(markdown: str) -> str:
    from wakeline.host.display.inert_markdown import inert  # Quick commands are spared its parser.

    return inert(markdown)


def model_calls(records: list[e.Record], blobs: Blobs) -> Iterator[Json]:
    """Each request as it went out, with what came of it. `request` is None if damage has lost it."""
    outcomes: dict[int, e.Record] = {}
    latest: dict[str, int] = {}
    for record in records:
        if isinstance(record.event, e.ModelRequested):
            latest[record.thread] = record.seq
        elif isinstance(record.event, e.ModelReplied | e.ModelFailed | e.ReplyCut):
            outcomes.setdefault(latest.get(record.thread, 0), record)
    for record, read in rebuild_requests(records, blobs):
        assert isinstance(record.event, e.ModelRequested)
        body, outcome = read(), outcomes.get(record.seq)
        yield {
            "seq": record.seq,
            "time": record.time,
            **({"thread": record.thread} if record.thread else {}),
            "model": record.event.model,
            "url": record.event.url,
            "request": json.loads(body) if body else None,
            "response": encode(outcome) if outcome else None,
        }


def review_result(review: e.ReviewFinished) -> Json:
    findings = [asdict(finding) for finding in review.findings]
    return {"passed": not findings and not review.doubt, "findings": findings, "doubt": review.doubt or None}


def review_failure(result: Json) -> str:
    """Say in a line why a review, as `review_result` gives it, did not pass."""
    left_open = f"It leaves {count(len(result['findings']), 'finding')} open." if result.get("findings") else ""
    return " ".join(filter(None, ["The review did not pass.", left_open, result.get("doubt")]))


def _standing_review(state: State) -> e.ReviewFinished | None:
    """Give the latest review. In review mode, an answer that has had none counts as one that did not pass."""
    turn = state.turn
    has_answered = turn and (turn.response or turn.status == "completed")
    if turn and has_answered and state.settings.review and not turn.reviewed:
        return NOT_REVIEWED
    return state.review


def turn_result(session_id: str, state: State) -> Json:
    """What `--output json` prints."""
    turn, review = state.turn, _standing_review(state)
    usage = asdict(turn.usage if turn else Usage())
    return {
        "session_id": session_id,
        "status": "interrupted" if turn and turn.status in ("paused", "cancelled") else turn and turn.status,
        "response": turn.response if turn else "",
        "usage": {name: usage[name] for name in ("input_tokens", "output_tokens", "cost_usd")},
        "files_changed": sorted(turn.files_changed) if turn else [],
        "pending": pending_calls(state),
        "error": turn.error if turn else None,
        **({"review": review_result(review)} if review else {}),
        **(flow_result(state.flow) if state.flow else {}),
    }


def flow_result(flow: FlowState) -> Json:
    waits = ({"node": each.place.node, "key": each.key or None, "until": each.until or None} for each in flow.awaited)
    return {
        "output": flow.finished.output if flow.finished else None,
        "messages": [said[0] for record in flow.results if (said := flow_message(record.event))],
        "waits": list(waits),
    }
