"""What the user says in a session: messages, and answers to what a call asks."""

from collections.abc import Sequence
from dataclasses import replace

from wakeline.core import events as e
from wakeline.core.answers import AcceptPlan, Answer, Approve, Reply
from wakeline.core.errors import UsageError
from wakeline.core.state import OpenCall, State
from wakeline.core.values import Attachment, Grant, Image
from wakeline.engine.runtime import Runtime
from wakeline.host.session.answers import event_for, settings_after
from wakeline.host.session.attachments import Attachments
from wakeline.host.session.audience import Audience
from wakeline.host.session.configurator import Configurator
from wakeline.host.session.preparation import Preparation
from wakeline.host.session.turns import Turns
from wakeline.host.session.work import Work

_MOST_MESSAGE_CHARACTERS = 10_000_000
_ALREADY_ANSWERED = "That has already been answered."


class Messages:
    def __init__(
        self,
        *,
        runtime: Runtime,
        audience: Audience,
        attachments: Attachments,
        configurator: Configurator,
        preparation: Preparation,
        work: Work,
        turns: Turns,
    ) -> None:
        self._runtime = runtime
        self._journal = runtime.journal
        self._audience = audience
        self._attachments = attachments
        self._configurator = configurator
        self._preparation = preparation
        self._work = work
        self._turns = turns

    @property
    def _state(self) -> State:
        return self._journal.state

    async def send(self, text: str, attached: Sequence[Image | Attachment] = (), *, typed_ahead: bool = False) -> bool:
        """Start a turn, answer the model's open question, or, while the agent works, queue it for the next step.

        `typed_ahead` means that the text was begun before the question or approval that now waits had appeared. It is
        then queued too, and neither answers that nor cancels it.

        Return False if it was only mentions, which are then held for the next message.
        """
        if not text.strip():
            raise UsageError("The message is empty. Say what you want done.")
        if len(text) > _MOST_MESSAGE_CHARACTERS:
            raise UsageError("The message is over the limit of 10 million characters. Put it in a file, and name that.")
        seen = None if typed_ahead else self._state.pending
        if isinstance(seen, e.QuestionAsked):
            await self._reply(Reply(seen.call_id, text), attached)
            return True
        if not self._work.is_running:
            await self._preparation.get_ready(needs_model=False)
        gathered = await self._attachments.for_message(text, attached)
        self._work.require_open()
        if gathered.is_only_mentions:
            self._attachments.held = list(dict.fromkeys([*self._attachments.held, *gathered.paths]))
            for warning in gathered.warnings:
                self._audience.tell(warning, "warning")
            return False
        images = tuple(gathered.images)
        files = tuple(gathered.files)
        unseen_waits = self._state.pending not in (None, seen)  # It may also have come while the files were read.
        has_an_agent = bool(self._state.settings.model or self._state.flow)
        if unseen_waits or (self._work.is_running and has_an_agent):
            self._journal.append(e.MessageQueued(text, images, files))
        else:
            message = await self._turns.prepare_message(e.MessageSent(text, images, files))
            await self._turns.begin(message)
        self._attachments.sent(gathered)
        return True

    async def send_as_it_is(self, text: str) -> None:
        """Start a turn with a text that quotes a model, or queue it. It attaches no file, and answers no question."""
        if not self._work.is_running:
            await self._preparation.get_ready(needs_model=False)
        self._work.require_open()
        if self._work.is_running or self._state.pending:
            self._journal.append(e.MessageQueued(text))
        else:
            await self._turns.begin(await self._turns.prepare_message(e.MessageSent(text)))

    def take_back(self, seq: int | None = None) -> str:
        """Take that message out of the queue, or all of them, and return the text. It is empty if the model has it."""
        texts = []
        for queued_seq, message in self._state.queued:
            if seq in (None, queued_seq):
                self._journal.append(e.MessageTakenBack(queued_seq))
                texts.append(message.text)
        return "\n\n".join(texts)

    async def answer(self, answer: Answer, then: e.MessageQueued | None = None) -> None:
        """Record the answer, and carry the turn on. `then` is a message that goes with it."""
        subagent = self._state.subagent_with(answer.call_id)
        others_work_on = subagent is not None and not subagent.is_node and self._work.is_running
        if not others_work_on:
            if self._state.pending:
                await self._work.idle()
            await self._preparation.get_ready(needs_model=not self._state.flow)
        open_call = self._asking_call(answer.call_id)
        event = event_for(answer, open_call, self._journal)
        for grant in _grants_given(answer, open_call):
            await self._configurator.grant(grant)
        # Other tasks may have run while a grant was saved.
        self._work.require_open()
        if self._asking_call(answer.call_id).asked is not open_call.asked:
            raise UsageError(_ALREADY_ANSWERED)
        if self._state.status != "waiting":
            self._journal.append(e.TurnResumed())
        if isinstance(answer, Approve) and answer.extent == "all":
            self._runtime.controls.all_approved = True
        self._journal.append(event, subagent.thread if subagent else "")
        if isinstance(answer, AcceptPlan):
            self._configurator.change(settings_after(answer, self._state.settings))
        if then:
            self._journal.append(then)
        self._runtime.controls.answered.set()
        if not self._work.is_running:
            self._turns.start_work()

    def _asking_call(self, call_id: str) -> OpenCall:
        open_call = self._state.open_call(call_id)
        if not open_call or open_call.phase != "asking" or not open_call.asked:
            raise UsageError(_ALREADY_ANSWERED)
        return open_call

    async def _reply(self, reply: Reply, attached: Sequence[Image | Attachment]) -> None:
        """Answer a question. An answer is only text, so what it attaches follows in a message of the same request."""
        if self._state.flow:
            if attached:
                raise UsageError("A flow takes only text as an answer. Remove the attachments, and send it again.")
            await self.answer(reply)
            return
        gathered = await self._attachments.for_message(reply.text, attached)
        if attached or gathered.paths or gathered.labels:
            following = e.MessageQueued("These go with my answer.", tuple(gathered.images), tuple(gathered.files))
            await self.answer(reply, following)
            self._attachments.sent(gathered)
        else:
            await self.answer(reply)


def _grants_given(answer: Answer, open_call: OpenCall) -> list[Grant]:
    if not isinstance(answer, Approve) or not isinstance(open_call.asked, e.ApprovalRequested):
        return []
    if answer.extent == "session" or answer.extent == "workspace":
        return [replace(grant, scope=answer.extent) for grant in open_call.asked.always]
    return []
