"""A session as the data that the web app draws."""

from typing import assert_never

from wakeline.core import events as e
from wakeline.core.answers import asks_before_edits
from wakeline.core.costs import cost_text, usage_data
from wakeline.core.text import for_terminal, one_line, revealed, to_json
from wakeline.core.tokens import clipped
from wakeline.core.values import Json
from wakeline.gateway.sessions.mirror import Mirror
from wakeline.host.display import markup
from wakeline.host.display.approval_text import declared_title, is_input_to_a_job, preview_language, reveal_approval
from wakeline.host.display.items import OUTCOME_WORDS, Call, Item, Message, Notice, Receipt, Reply
from wakeline.host.display.liveness import Liveness
from wakeline.host.display.model_text import model_label
from wakeline.host.display.notices import finding_notice, review_verdict
from wakeline.host.handle.view import SessionView

ITEMS_AT_ONCE = 100

_LONGEST_SHOWN = 60_000
_LONGEST_UNCUT_ARGUMENTS = 150  # With more than this, a call's title is cut.
_LONGEST_QUESTION_TITLE = 200
_LONGEST_QUEUED = 300


def _shown(text: str) -> str:
    return for_terminal(clipped(text, _LONGEST_SHOWN))


def settled_length(reply: Reply) -> int:
    """Return how much of a reply is drawn as Markdown. The paragraph that is still arriving is sent as it comes."""
    if reply.stage == "streaming":
        return max(reply.text.rfind("\n\n"), 0)
    return len(reply.text)


def item_data(item: Item, index: int, liveness: Liveness) -> Json:
    data: Json = {"index": index, "kind": type(item).__name__.lower(), "seq": item.seq}
    match item:
        case Message():
            images = [{"id": image.blob, "name": for_terminal(image.name)} for image in item.images]
            return data | {"text": _shown(item.text), "images": images}
        case Reply():
            return data | _reply_data(item)
        case Call():
            return data | _call_data(item, liveness)
        case Notice():
            return data | _notice_data(item)
        case Receipt():
            return data | {"text": for_terminal(item.text), "turn": item.turn, "changed": item.changed}
        case _:
            assert_never(item)


def _notice_data(notice: Notice) -> Json:
    buttons = [button._asdict() for button in notice.buttons]
    return {"text": _shown(notice.text), "level": notice.level, "buttons": buttons}


def _reply_data(reply: Reply) -> Json:
    settled = settled_length(reply)
    return {
        "text": reply.text,
        "tail": for_terminal(reply.text[settled:]),
        "reasoning": _shown(reply.reasoning),
        "tree": markup.markdown(reply.text[:settled]),
        "stage": reply.stage,
    }


def _call_data(call: Call, liveness: Liveness) -> Json:
    stage = liveness.stage(call)
    return {
        "title": revealed(call.title, inline=True),
        "stage": stage,
        "word": OUTCOME_WORDS.get(stage, stage),
        "given": _shown(_arguments_text(call)),
        "output": _shown(call.output),
        "nested": call.nested,
        "button": call.button._asdict() if call.button and stage == call.stage else None,
        "diff": markup.diff(clipped(call.diff, _LONGEST_SHOWN)) if call.diff else None,
        "open": call.typed or call.is_question or stage in ("failed", "blocked"),
    }


def _arguments_text(call: Call) -> str:
    """Return what is shown of a call's arguments when it is unfolded."""
    main_argument = call.arguments.get(call.main_argument or "task")
    if isinstance(main_argument, str):
        text = main_argument
    elif call.tool:
        text = to_json(call.arguments, indent=2)
    else:
        text = ""
    if not call.typed and not call.is_question:
        return text
    # The title says it all, unless that is cut.
    if call.stage == "ok" and len(text) > _LONGEST_UNCUT_ARGUMENTS:
        return str(call.arguments.get("question", ""))
    return ""


def _pending_data(mirror: Mirror) -> Json | None:
    asked = mirror.state.pending
    if not asked:
        return None
    asker = mirror.state.subagent_with(asked.call_id)
    data: Json = {"key": mirror.wait_keys[asked.call_id], "asker": for_terminal(asker.name) if asker else ""}
    if isinstance(asked, e.QuestionAsked):
        return data | _question_data(asked)
    if asked.effect == "plan":
        data |= {"plan": {"markdown": asked.preview, "may_allow_edits": asks_before_edits(mirror.state.settings)}}
    return data | _approval_data(asked)


def _question_data(asked: e.QuestionAsked) -> Json:
    return {
        "title": for_terminal(one_line(asked.question, _LONGEST_QUESTION_TITLE)),
        "question": markup.markdown(asked.question),
        "choices": asked.choices,
        "labels": [for_terminal(choice) for choice in asked.choices],
    }


def _approval_data(asked: e.ApprovalRequested) -> Json:
    shown = reveal_approval(asked)
    return {
        "title": _approval_title(shown),
        "reason": for_terminal(_approval_reason(shown)),
        "preview": markup.code(shown.preview, preview_language(shown)) if shown.preview else None,
        "arguments": asked.arguments,  # These can be edited.
        "always": for_terminal(", ".join(grant.subject for grant in shown.always)),
    }


def _approval_title(asked: e.ApprovalRequested) -> str:
    if asked.effect == "command" and not is_input_to_a_job(asked):
        return "Run this?"
    if asked.effect == "plan":
        return "Accept this plan?"
    return f"{for_terminal(declared_title(asked) or asked.summary)}?"


def _approval_reason(asked: e.ApprovalRequested) -> str:
    """Return why it asks. A command's summary is not in its title, so it goes here if it adds to the preview."""
    lines = []
    adds_to_the_preview = asked.summary not in ("", f"Run {asked.preview}") and not is_input_to_a_job(asked)
    if asked.effect == "command" and adds_to_the_preview:
        lines.append(asked.summary)
    if asked.reason:
        lines.append(asked.reason)
    return "\n".join(lines)


def state_data(mirror: Mirror, view: SessionView | None) -> Json:
    """Describe all but the chat. `view` is the session's, if it is open in this process."""
    state = mirror.state
    settings = state.settings
    plan = state.shown_plan
    is_working = view.is_working if view else mirror.held_elsewhere and state.status == "running"
    return {
        "id": mirror.id,
        "title": for_terminal(state.name or state.title),
        "seq": state.seq,
        "status": state.status,
        "working": is_working,
        "resumable": bool(state.turn and state.turn.unfinished and not is_working and state.status != "waiting"),
        "watched_only": mirror.held_elsewhere,
        "doing": for_terminal(mirror.progress_label or mirror.flow_status),
        "model": model_label(state),
        "approvals": "all" if view and view.all_approved else settings.approvals,
        "runs_your_command": bool(view and state.side_calls),
        "agent": settings.agent,
        "plan": settings.plan,
        "review": settings.review,
        "steps": [{"content": for_terminal(step.content), "status": step.status} for step in plan.steps],
        "design": markup.markdown(plan.design) if plan.design else None,
        "verdict": for_terminal(state.review.doubt or review_verdict(state.review)) if state.review else None,
        "findings": [_notice_data(finding_notice(finding)) for finding in state.findings.latest],
        "usage": usage_data(state.usage),
        "cost": cost_text(state.usage),
        "context": state.context_share,
        "window_is_guess": state.window_is_guess,
        "queued": [for_terminal(message.text[:_LONGEST_QUEUED]) for _, message in state.queued],
        "pending": _pending_data(mirror),
    }
