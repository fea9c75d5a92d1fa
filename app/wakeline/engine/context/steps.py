"""Records as plain text, step by step, for a model to summarise and for a search to go through."""

from collections.abc import Iterable

from wakeline.core import events as e
from wakeline.core.text import to_json
from wakeline.core.values import Json
from wakeline.engine.context.messages import review_text, summary_text

_OPENS_A_STEP = (e.MessageSent, e.MessageDelivered, e.ModelReplied, e.CommandTyped, e.FlowFinished)


def steps_of(records: Iterable[e.Record]) -> list[list[e.Record]]:
    """Divide records into steps. No call is open between two, so a cut there separates no call from its result."""
    steps: list[list[e.Record]] = []
    has_opened = False  # Whatever precedes the first message belongs to that message's step.
    for record in records:
        opens_a_step = isinstance(record.event, _OPENS_A_STEP)
        if not steps or (opens_a_step and has_opened):
            steps.append([])
        if opens_a_step:
            has_opened = True
        steps[-1].append(record)
    return steps


def message_count(records: list[e.Record]) -> int:
    """Count the messages in some records. The result of each of the model's calls is one."""
    messages = 0
    for record in records:
        if isinstance(record.event, _OPENS_A_STEP):
            messages += 1
        if isinstance(record.event, e.ModelReplied):
            messages += len(record.event.calls)
    return messages


def step_text(step: Iterable[e.Record]) -> str:
    return "\n".join(filter(None, (_text(record.event) for record in step)))


def as_flow_messages(records: Iterable[e.Record]) -> list[Json]:
    """Return the user's messages and the answers to them, in the form that flows take."""
    messages = []
    for record in records:
        match event := record.event:
            case e.MessageSent(text=text) | e.MessageDelivered(text=text):
                role = "user"
            case e.FlowFinished(answer=text):
                role = "assistant"
            case e.ModelReplied(text=text) if event.is_answer:
                role = "assistant"
            case e.ConversationCompacted():
                role = "system"
                text = summary_text(event)
            case _:
                continue
        if text.strip():
            metadata = {"message_id": f"event-{record.seq}"}
            messages.append({"role": role, "content": text, "timestamp": record.time, "metadata": metadata})
    return messages


def _text(event: e.Event) -> str:
    match event:
        case e.MessageSent(text=text) | e.MessageDelivered(text=text):
            return f"User: {text}"
        case e.FileShown(text=text):
            return text
        case e.ModelReplied():
            lines = [f"Assistant: {event.text.strip()}"] if event.text.strip() else []
            for call in event.calls:
                if not call.written:  # A written call is in the text already.
                    lines.append(f"Assistant called {call.name} {to_json(call.arguments)}")
            return "\n".join(lines)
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
        case e.NoteAdded(kind="recalled" | "diagnostics" | "command"):
            return event.text
    return ""
