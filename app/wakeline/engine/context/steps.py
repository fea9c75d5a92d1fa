"""Records as plain text, step by step, for a model to summarise and for a search to go through."""

from collections.abc import Iterable

from wakeline.core import events as e
from wakeline.core.text import to_json
from wakeline.core.values import Json
from wakeline.engine.context.messages import review_text, summary_text

_OPENS_A_STEP = (e.MessageSent, e.MessageDelivered, e.ModelReplied, e.CommandTyped, e.FlowFinished)


def steps_of(records: Iterable[e.Record]) -> list[list[e.Record]]:
    """No call is open where one step ends and the next begins, so a cut there parts no call from its result."""
    steps: list[list[e.Record]] = []
    opened = False
    for record in records:
        opens = isinstance(record.event, _OPENS_A_STEP)
        if not steps or (opens and opened):
            steps.append([])
        opened |= opens
        steps[-1].append(record)
    return steps


def message_count(step: list[e.Record]) -> int:
    events = (record.event for record in step)
    return sum(1 + len(getattr(event, "calls", ())) for event in events if isinstance(event, _OPENS_A_STEP))


def step_text(step: Iterable[e.Record]) -> str:
    return "\n".join(filter(None, (_text(record.event) for record in step)))


def spoken(records: Iterable[e.Record]) -> list[Json]:
    """The user's messages and the answers to them, as a flow's messages."""
    found = []
    for record in records:
        match event := record.event:
            case e.MessageSent(text=text) | e.MessageDelivered(text=text):
                role = "user"
            case e.FlowFinished(answer=text):
                role = "assistant"
            case e.ModelReplied(text=text) if event.is_answer:
                role = "assistant"
            case e.ConversationCompacted():
                role, text = "system", summary_text(event)
            case _:
                continue
        marks = {"message_id": f"event-{record.seq}"}
        found += [{"role": role, "content": text, "timestamp": record.time, "metadata": marks}] * bool(text.strip())
    return found


def _text(event: e.Event) -> str:
    match event:
        case e.MessageSent(text=text) | e.MessageDelivered(text=text):
            return f"User: {text}"
        case e.FileShown(text=text):
            return text
        case e.ModelReplied():
            calls = (
                f"Assistant called {each.name} {to_json(each.arguments)}" for each in event.calls if not each.written
            )
            return "\n".join(filter(None, [event.text.strip() and f"Assistant: {event.text.strip()}", *calls]))
        case e.FlowFinished(answer=answer):
            return f"Assistant: {answer}"
        case e.CommandTyped(call=call):
            return f"{'A review' if event.check else 'The user'} ran: {call.arguments.get('command')}"
        case e.CallNested(call=call):
            return f"The code called {call.name} {to_json(call.arguments)}"
        case e.CallFinished():
            return f"Result of {event.tool} ({event.outcome}): {event.output}"
        case e.ReviewFinished() if event.findings:
            return review_text(event)
        case e.NoteAdded(kind="recalled"):
            return event.text
    return ""
