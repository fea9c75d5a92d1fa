"""A session as the data that the web app draws."""

from collections.abc import Iterator
from dataclasses import asdict

from wakeline.core import events as e
from wakeline.core.text import for_terminal, one_line, revealed, to_json
from wakeline.core.tokens import clipped
from wakeline.core.values import Json
from wakeline.gateway import markup
from wakeline.gateway.http import event
from wakeline.gateway.hub import Hub
from wakeline.gateway.mirror import Mirror
from wakeline.host.display.approval_text import as_shown
from wakeline.host.display.items import OUTCOME_WORDS, Call, Item, Message, Notice, Receipt, Reply
from wakeline.host.display.notices import review_verdict
from wakeline.host.liveness import Liveness

ITEMS_AT_ONCE = 100
_LONGEST_SHOWN = 60_000


def _shown(text: str) -> str:
    return for_terminal(clipped(text, _LONGEST_SHOWN))


def _settled(reply: Reply) -> int:
    """How much of it is drawn as Markdown. The paragraph that is still arriving is sent as it comes."""
    return max(reply.text.rfind("\n\n"), 0) if reply.stage == "streaming" else len(reply.text)


def item_data(item: Item, index: int, liveness: Liveness) -> Json:
    data: Json = {"index": index, "kind": type(item).__name__.lower(), "seq": item.seq}
    match item:
        case Message():
            images = [{"id": each.blob, "name": for_terminal(each.name)} for each in item.images]
            return data | {"text": _shown(item.text), "images": images}
        case Reply():
            at = _settled(item)
            texts = {"text": item.text, "tail": for_terminal(item.text[at:]), "reasoning": _shown(item.reasoning)}
            return data | texts | {"tree": markup.markdown(item.text[:at]), "stage": item.stage}
        case Call():
            stage = liveness.stage(item)
            given = item.arguments.get("code" if item.tool == "execute_python" else "task")
            given = given if isinstance(given, str) else item.tool and to_json(item.arguments, indent=2)
            if item.typed or item.tool == "ask_user":  # The title says it, unless that is cut.
                given = item.arguments.get("question", "") if item.stage == "ok" and len(given) > 150 else ""
            return data | {
                "title": revealed(item.title, inline=True),
                "stage": stage,
                "word": OUTCOME_WORDS.get(stage, stage),
                "given": _shown(str(given)),
                "output": _shown(item.output),
                "nested": item.nested,
                "diff": markup.diff(clipped(item.diff, _LONGEST_SHOWN)) if item.diff else None,
                "open": item.typed or item.tool == "ask_user" or stage in ("failed", "blocked"),
            }
        case Notice():
            return data | {"text": _shown(item.text), "level": item.level}
        case Receipt():
            return data | {"text": for_terminal(item.text), "turn": item.turn, "changed": item.changed}


def _pending(mirror: Mirror) -> Json | None:
    if not (asked := mirror.state.pending):
        return None
    asker = mirror.state.subagent_with(asked.call_id)
    data = {"key": mirror.asked[asked.call_id], "asker": for_terminal(asker.name) if asker else ""}
    if isinstance(asked, e.QuestionAsked):
        labels = list(map(for_terminal, asked.choices))
        said = {"title": for_terminal(one_line(asked.question, 200)), "question": markup.markdown(asked.question)}
        return data | said | {"choices": asked.choices, "labels": labels}
    arguments = {"todos": asked.preview} if asked.effect == "plan" else asked.arguments
    asked = as_shown(asked)
    language = {"edit": "diff", "command": "python" if asked.tool == "execute_python" else "bash", "mcp": "json"}
    titles = {"command": "Run this?", "plan": "Accept this plan?"}
    is_plain = asked.effect == "command" and asked.summary == f"Run {asked.preview}"
    return data | {
        "title": titles.get(asked.effect) or f"{for_terminal(asked.summary)}?",
        "reason": for_terminal(
            "\n".join(filter(None, [asked.summary * (asked.effect == "command" and not is_plain), asked.reason]))
        ),
        "preview": markup.code(asked.preview, language.get(asked.effect, "")) if asked.preview else None,
        "arguments": arguments,
        "always": for_terminal(", ".join(each.subject for each in asked.always)),
    }


def state_data(hub: Hub, mirror: Mirror) -> Json:
    state = mirror.state
    view = hub.host.view(mirror.id)
    settings, review = state.settings, state.review
    working = view.is_working if view else mirror.held_elsewhere and state.status == "running"
    return {
        "id": mirror.id,
        "title": for_terminal(state.name or state.title),
        "seq": state.seq,
        "status": state.status,
        "working": working,
        "resumable": bool(state.turn and state.turn.unfinished and not working and state.status != "waiting"),
        "watched_only": mirror.held_elsewhere,
        "doing": for_terminal(mirror.doing or mirror.flow_status),
        "model": settings.model_name if settings.model else "",
        "approvals": "all" if view and view.all_approved else settings.approvals,
        **{name: getattr(settings, name) for name in ("agent", "plan", "review")},
        "steps": [{"content": for_terminal(each.content), "status": each.status} for each in state.steps],
        "verdict": review and for_terminal(review.doubt or review_verdict(review)),
        "findings": [for_terminal(f"{x.place} {x.text}".strip()) for x in review.findings] if review else [],
        "usage": asdict(state.usage),
        "context": state.context_share,
        "queued": [for_terminal(each.text[:300]) for _, each in state.queued],
        "pending": _pending(mirror),
    }


class Viewer:
    """What one browser has been sent, so that it gets only what has changed since."""

    def __init__(self, hub: Hub, mirror: Mirror) -> None:
        self.version = mirror.version
        self._hub, self._mirror = hub, mirror
        self._drawn: tuple[int, bool] | None = None  # the chat's epoch, and whether its calls were live
        self._state: Json = {}
        self._heard = hub.backlog.count
        self._streaming = (-1, 0, 0, 0)  # a reply's place, and how much is settled, sent, and sent of its reasoning

    def news(self) -> Iterator[str]:
        mirror, since = self._mirror, self.version
        self.version = mirror.version
        items = mirror.chat.items
        liveness = self._hub.liveness(mirror)
        drawn = mirror.epoch, liveness.has_live_calls
        afresh = drawn != self._drawn
        self._drawn = drawn
        places = (
            range(max(len(items) - ITEMS_AT_ONCE, 0), len(items)) if afresh else sorted(mirror.changed_since(since))
        )
        whole = []
        for at in places:
            item, (known, settled, sent, thought) = items[at], self._streaming
            if isinstance(item, Reply) and item.stage == "streaming":
                self._streaming = at, _settled(item), len(item.text), len(item.reasoning)
                if not afresh and (known, settled) == self._streaming[:2]:
                    grown = {
                        "text": for_terminal(item.text[sent:]),
                        "reasoning": for_terminal(item.reasoning[thought:]),
                    }
                    yield event("delta", {"index": at, **grown})
                    continue
            whole.append(item_data(item, at, liveness))
        if whole or afresh:
            yield event("chat", {"afresh": afresh, "items": whole})
        backlog = self._hub.backlog
        announcements = backlog.take(mirror.id, self._hub.front_end, since=self._heard)
        self._heard = backlog.count
        for each in announcements:
            yield event("notice", {"text": for_terminal(each.text), "level": each.level})
        if (state := state_data(self._hub, mirror)) != self._state:
            self._state = state
            yield event("state", state, state["seq"])
