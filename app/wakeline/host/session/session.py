"""An open session: what a front end can do to it, and the task that carries its turn on."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from wakeline.config.providers import PROVIDERS
from wakeline.config.settings import resolve_settings
from wakeline.config.skills import load_skills
from wakeline.core import events as e
from wakeline.core.answers import Answer, Approve, Offer, Reply
from wakeline.core.errors import StorageError, UsageError, WakelineError
from wakeline.core.live import Listener, ServersChanged, WorkChanged
from wakeline.core.state import State
from wakeline.core.timeline import branch
from wakeline.core.values import BUILT_IN_AGENTS, Attachment, Grant, Image, Settings, Status, ToolCall
from wakeline.engine import hooks
from wakeline.engine.loop import deliver_queued, drive, run_typed
from wakeline.engine.recovery import find_unrecorded, settle_all
from wakeline.engine.rewind import rewinder
from wakeline.engine.runtime import Controls, Runtime
from wakeline.engine.services import Services
from wakeline.engine.session_workspace import as_stored
from wakeline.engine.setup import Setup
from wakeline.host.announcements import Level
from wakeline.host.display.rule_text import unused_hook_warnings
from wakeline.host.project import Project
from wakeline.host.session.answers import event_for
from wakeline.host.session.attachments import Attachments
from wakeline.host.session.destination import with_address
from wakeline.host.session.modes import Modes, adds_a_guard
from wakeline.host.session.previews import Previews, position
from wakeline.ledger.journal import Journal
from wakeline.policy.grants import parse_grant
from wakeline.providers.discovery import NoModelError, complete_choice
from wakeline.providers.endpoint import endpoint_for
from wakeline.providers.protocol import Describe, Facts, ModelError
from wakeline.tools.registry import TOOLS

if TYPE_CHECKING:
    from wakeline.host.host import Host
    from wakeline.host.session.flows import Flows

log = logging.getLogger(__name__)

MOST_MESSAGE_CHARACTERS = 10_000_000
_LOCAL_OFFER = Offer(
    "No model was found. Use the embedded one?",
    "It is a 3.4 GB download, needs about 6 GB of memory, and suits only small tasks.\n"
    "For real work start Ollama or LM Studio, or set a key such as ANTHROPIC_API_KEY.",
    "Use it",
    "Not now",
)


class Session:
    def __init__(self, host: "Host", project: Project, journal: Journal, allow: tuple[str, ...]) -> None:
        self.host = host
        self.project = project
        self.journal = journal
        setup = Setup(project.config, project.workspace, project.permissions)
        services = Services(journal, host.worker, setup)
        services.servers.on_change = self._on_servers
        services.servers.patient = not host.has_screens
        controls = Controls(run_grants=[parse_grant(pattern, TOOLS) for pattern in allow])
        self.runtime = Runtime(journal, setup, services, controls)
        self.failure: str | None = None  # why the last work stopped, when the ledger could not say
        self.outcome = ""  # of the last work outside a turn, in words
        self.attachments = Attachments(self.runtime)
        self.previews = Previews()
        self.modes = Modes(journal)
        self._task: asyncio.Task[None] | None = None
        self._stopping: Status | None = "interrupted"  # None leaves the turn as it stands

    @property
    def state(self) -> State:
        return self.journal.state

    @cached_property
    def flows(self) -> "Flows":
        from wakeline.host.session.flows import Flows  # only when it is needed, as it takes a while to import

        return Flows(self)

    @property
    def conversation(self) -> list[e.Record]:
        """Since it was last cleared, with what compaction has archived."""
        return [record for record in branch(self.journal.records) if record.seq >= self.state.cleared_at]

    @property
    def working(self) -> bool:
        return self._task is not None

    @property
    def in_turn(self) -> bool:
        """Whether the work is a turn, and not a summary, a review or a command that the user asked for."""
        return self.working and self.state.status in ("running", "waiting")

    @property
    def position(self) -> str:
        """A screen notes this, so that what it confirms later is refused if the session has moved on."""
        return position(self.journal.id, self.journal.records)

    def tell(self, text: str, level: Level = "info") -> None:
        """Say something that the ledger does not keep, to those who look at this session."""
        self.host.tell(text, level, about=self.journal.id)

    def warn(self, *texts: str | None) -> None:
        """Give each warning once in this session."""
        self.host.warn(*texts, about=self.journal.id)

    def subscribe(self, listener: Listener) -> list[e.Record]:
        """Gives the records so far; the listener gets all that follows."""
        self.journal.listeners.append(listener)
        return list(self.journal.records)

    async def idle(self) -> None:
        """Until the turn has ended or waits for the user."""
        while self._task:
            await asyncio.wait([self._task])

    def start_servers(self) -> None:
        self.runtime.services.servers.follow(self.project.config)

    def _on_servers(self, warning: str) -> None:
        if warning:
            self.tell(self.journal.secrets.mask(warning), "warning")
        self.journal.show(ServersChanged())

    def change_settings(self, settings: Settings, *, chosen: str = "") -> None:
        """`chosen` names the setting that the user has typed a value for, which may be the one that it had."""
        before = self.state.settings
        self.modes.change(settings, chosen)
        # A session is stored with its first message, but a script or an idle gateway may close it before that.
        if chosen and (adds_a_guard(before, settings) or (settings != before and not self.host.has_screens)):
            self.journal.store_now()

    def inherit_guards(self, other: "Session") -> None:
        """Keep to all that held back the session from which this new one was started."""
        before, theirs, root = self.state.settings, other.state.settings, self.project.root
        inherited = replace(
            before,
            plan=before.plan or theirs.plan,
            review=before.review or theirs.review,
            disabled_tools=theirs.disabled_tools,
            only_tools=theirs.only_tools,
            blocked=tuple(as_stored(path, root) for path in other.runtime.workspace.blocked),
            mounts=theirs.mounts if root == other.project.root else (),
        )
        self.modes.change(inherited)
        self.modes.inherit(other.modes)
        if adds_a_guard(before, self.state.settings):
            self.journal.store_now()

    async def choose_model(self, wanted: Settings | None = None) -> None:
        """Fill in a provider and a model where the settings leave them open."""
        before = self.state.settings
        try:
            settings, sentence = await complete_choice(wanted or before, self.project.config)
        except NoModelError:
            if not self.host.confirm or not await self.host.confirm(_LOCAL_OFFER):
                raise
            settings, sentence = replace(before, provider="local", model=PROVIDERS["local"].default_model), None
        endpoint = endpoint_for(settings, self.project.config)
        if endpoint.provider.name not in PROVIDERS:  # only litellm knows whether it is a provider at all
            try:
                await self.host.worker.run(Describe(endpoint), Facts, lambda _: None)
            except ModelError as error:
                if error.kind == "no_provider":
                    raise UsageError(error.message) from None
        chosen = {"provider": settings.provider, "model": settings.model, "base_url": settings.base_url}
        self.change_settings(replace(self.state.settings, **chosen))  # type: ignore[arg-type]
        if sentence:
            self.tell(sentence)

    async def send(self, text: str, attached: Sequence[Image | Attachment] = (), *, unaware: bool = False) -> bool:
        """Start a turn, answer the model's open question, or, while the agent works, queue it for the next step.

        `unaware` means that the text was begun before the question or approval that now waits had appeared. It is
        then queued too, and neither answers that nor cancels it.

        False if it was only mentions, which are then held for the next message.
        """
        if not text.strip():
            raise UsageError("The message is empty. Say what you want done.")
        if len(text) > MOST_MESSAGE_CHARACTERS:
            raise UsageError("The message is over the limit of 10 million characters. Put it in a file, and name that.")
        seen = None if unaware else self.state.pending
        if isinstance(seen, e.QuestionAsked):
            await self._reply(Reply(seen.call_id, text), attached)
            return True
        if not self.working:
            await self.get_ready(needs_model=False)
        found = await self.attachments.for_message(text, attached)
        if found.alone:
            self.attachments.held = list(dict.fromkeys([*self.attachments.held, *found.paths]))
            for warning in found.warnings:
                self.tell(warning, "warning")
            return False
        carried = text, tuple(found.images), tuple(found.files)
        unseen_waits = self.state.pending not in (None, seen)  # It may also have come while the files were read.
        if unseen_waits or (self.working and (self.state.settings.model or self.state.flow)):
            self.journal.append(e.MessageQueued(*carried))
        else:
            self.begin(await self.for_the_agent(e.MessageSent(*carried)))
        self.attachments.sent(found)
        return True

    async def _reply(self, reply: Reply, attached: Sequence[Image | Attachment]) -> None:
        """An answer is only text, so what it attaches follows in a message, which the same request carries."""
        if self.state.flow:
            if attached:
                raise UsageError("A flow takes only text as an answer. Remove the attachments, and send it again.")
            await self.answer(reply)
            return
        found = await self.attachments.for_message(reply.text, attached)
        if attached or found.paths or any(image.name in reply.text for image in found.images):
            following = e.MessageQueued("These go with my answer.", tuple(found.images), tuple(found.files))
            await self.answer(reply, following)
            self.attachments.sent(found)
        else:
            await self.answer(reply)

    async def for_the_agent(self, message: e.MessageSent) -> e.MessageSent:
        """With the run that it starts, if the agent is a flow."""
        if self.state.settings.agent not in BUILT_IN_AGENTS:
            return replace(message, flow=await self.flows.for_message(message))
        if not self.state.prepared:
            await self.choose_model()
        return message

    def begin(self, message: e.MessageSent) -> None:
        self.require_idle()
        left = self.state.flow if self.state.turn and self.state.turn.unfinished else None
        settle_all(self.runtime, "the user sent a new message instead")
        deliver_queued(self.runtime)
        if left and left.awaited:
            self.journal.append(e.NoticeShown(f"The flow {left.run.name} no longer waits, as a new turn begins."))
        self.modes.end_turn()
        self.journal.append(message)
        self._start()

    async def resend(self, message: e.MessageSent | e.MessageDelivered) -> None:
        """With its attachments as they were."""
        await self.get_ready(needs_model=False)
        again = e.MessageSent(message.text, message.images, message.files)
        if isinstance(message, e.MessageSent) and message.flow and not message.flow.is_agent:
            self.begin(replace(again, flow=self.flows.again(message.flow)))
        else:
            self.begin(await self.for_the_agent(again))

    def take_back(self, seq: int | None = None) -> str:
        """The text of that queued message, or of them all. Empty if the model already has it."""
        taken = [(at, message) for at, message in self.state.queued if seq in (None, at)]
        for at, _ in taken:
            self.journal.append(e.MessageTakenBack(at))
        return "\n\n".join(message.text for _, message in taken)

    async def run_command(self, command: str) -> None:
        """The user's own. It passes the rules, and the model is shown it with the next message."""
        if not command.strip():
            raise UsageError("Put a command after the !, as in !git status.")
        if self.state.pending:
            raise UsageError("Something is waiting for your answer. Give that first, or /cancel the turn.")
        await self.get_ready(needs_model=False)
        if self.state.status == "running":  # a crash left it so
            self._end_turn("interrupted")
        settle_all(self.runtime, "the user ran a command instead")
        call = ToolCall(f"u{self.state.seq + 1:08x}", "execute_command", {"command": command.strip()})
        self.journal.append(e.CommandTyped(call))
        self._start(partial(self._aside, run_typed))

    async def do_aside(self, work: Callable[[Runtime], Awaitable[str]], *, needs_model: bool = True) -> None:
        """Start work outside any turn, which Esc interrupts like one."""
        await self.get_ready(needs_model=needs_model)
        if self.state.status == "running":  # a crash left it so
            self.journal.append(e.TurnEnded("interrupted"))
        self._start(partial(self._aside, work))

    async def _aside(self, work: Callable[[Runtime], Awaitable[str | None]], runtime: Runtime) -> None:
        self.outcome = ""
        try:
            self.outcome = await work(runtime) or ""
        except ModelError as error:
            raise WakelineError(error.message) from None
        await self._send_queued(runtime)

    async def _turn(self, runtime: Runtime) -> None:
        flow = self.state.flow
        await (self.flows.drive() if flow else drive(runtime))
        # A flow takes no message in mid-run, so all that were queued are for the next turn.
        queued = () if flow and self.state.status == "completed" else self.state.queued
        await hooks.turn_end(runtime)
        if self.state.status == "completed":
            self.modes.end_turn()
        if self.state.queued != queued:
            await self._send_queued(runtime)

    async def _send_queued(self, runtime: Runtime) -> None:
        """What was typed while something other than a turn ran."""
        for seq, message in self.state.queued[:1]:
            settle_all(runtime, "the user sent a new message instead")
            self.modes.end_turn()
            self.journal.append(await self.for_the_agent(e.MessageSent(message.text, message.images, message.files)))
            self.journal.append(e.MessageTakenBack(seq))
            await self._turn(runtime)

    async def resume(self) -> None:
        if not self.state.turn or not self.state.turn.unfinished:
            raise UsageError("There is no unfinished turn to resume.")
        await self.get_ready(needs_model=not self.state.flow)
        if self.state.status != "waiting":
            self.journal.append(e.TurnResumed())
        self._start()

    async def answer(self, answer: Answer, then: e.MessageQueued | None = None) -> None:
        subagent = self.state.subagent_with(answer.call_id)
        if not (subagent and self.working) or subagent.is_node:  # The other sub-agents work on while one waits.
            if self.state.pending:
                await self.idle()
            await self.get_ready(needs_model=not self.state.flow)
        open_call = self.state.open_call(answer.call_id)
        if not open_call or open_call.phase != "asking" or not (asked := open_call.asked):
            raise UsageError("That has already been answered.")
        if self.state.status != "waiting":
            self.journal.append(e.TurnResumed())
        event = event_for(answer, open_call, self.journal)
        if isinstance(answer, Approve) and isinstance(asked, e.ApprovalRequested):
            self.runtime.controls.all_approved |= answer.extent == "all"
            if answer.extent in ("session", "workspace"):
                for grant in asked.always:
                    self.grant(replace(grant, scope="session" if answer.extent == "session" else "workspace"))
        self.journal.append(event, subagent.thread if subagent else "")
        if then:
            self.journal.append(then)
        self.runtime.controls.answered.set()
        if not self.working:
            self._start()

    def grant(self, grant: Grant) -> None:
        if grant.scope == "workspace":
            self.project.permissions.set_grant(grant, granted=True)
        self.journal.append(e.GrantAdded(grant))

    def revoke(self, grant: Grant) -> None:
        if grant.scope == "workspace":
            self.project.permissions.set_grant(grant, granted=False)
        elif grant.scope == "run":
            self.runtime.controls.run_grants.remove(grant)
        self.journal.append(e.GrantRevoked(grant))

    async def stop(self, status: Status = "interrupted") -> None:
        """End the turn now. One that is "interrupted" can be resumed; one that is "cancelled" cannot."""
        await self._cancel(status)
        turn = self.state.turn
        if turn and (turn.status in ("running", "waiting") or (status == "cancelled" and turn.unfinished)):
            self._end_turn(status)
            self.journal.update_index()

    async def _cancel(self, status: Status | None) -> None:
        if self._task:
            self._stopping = status
            await asyncio.sleep(0)  # a task cancelled before its first step would skip its clean-up
            if self._task and not self._task.cancelling():
                self._task.cancel()
            await self.idle()

    async def close(self, *, as_it_stands: bool = False) -> None:
        """A pending approval stays pending, and a flow goes on waiting."""
        try:
            if "flows" in vars(self):
                self.flows.close()
            if self.working:
                await (self._cancel(None) if as_it_stands or self.state.waits else self.stop())
        except StorageError as error:
            log.warning("The turn was left open: %s", error)
        finally:
            await self.runtime.services.close()
            self.journal.close()

    def _end_turn(self, status: Status) -> None:
        settle_all(self.runtime, f"the user {status} the turn")
        self.journal.append(e.TurnEnded(status))
        if status == "cancelled":
            self.modes.end_turn()

    def require_idle(self) -> None:
        if self.working:
            raise UsageError("wakeline is still working. Wait, or interrupt it with Esc.")

    async def reload(self, *, ask: bool = True) -> None:
        """Read config again. `ask` is whether the user may be asked to trust a workspace's."""
        before, was_trusted = self.project.config, self.project.trusted
        await self.project.refresh(self.host.confirm if ask else None, self.warn)
        config = self.project.config
        secrets = self.host.secrets_for(config, self.runtime.workspace)
        await asyncio.to_thread(secrets.refresh, thorough=True)
        self.runtime.setup.config, self.journal.secrets = config, secrets
        defaults = resolve_settings({}, config)
        self.modes.follow(defaults)
        if self.modes.kept.provisional and not config.unreadable:
            self.modes.take_up(defaults, but_for=self.host.launch.flags)
        edited_from = before if self.project.trusted == was_trusted else None
        self.change_settings(with_address(self.journal, config, edited_from))

    async def recover(self, *, give_up: bool = True) -> str:
        """Make the ledger true to the files, after a crash or a full disk. Tell of any rewind that this finishes.

        Without `give_up`, a rewind that still cannot be finished raises, and stays under way.
        """
        await find_unrecorded(self.runtime)
        for job in self.state.jobs:
            if job.number not in self.runtime.services.jobs.all:
                self.journal.append(e.JobEnded(job.number, None))
        return await rewinder.finish(self.runtime, give_up=give_up) if self.state.rewinding else ""

    def warn_of_neighbours(self) -> None:
        """Those that this process holds count only while they work: the user knows of them, or is leaving them."""
        resting = {session_id for session_id, session in self.host.opened.items() if not session.working}
        for other in self.runtime.services.checkpoints.presence.others():
            if other not in resting:
                self.warn(f"Session {other} is open in this folder too. A rewind here leaves its work alone, or asks.")

    async def come_to_rest(self) -> None:
        """With no call open, as a rewind needs."""
        self.require_idle()
        await self.stop()
        settle_all(self.runtime, "the user rewound the session instead")
        self.modes.end_turn()

    @property
    def sandbox_warning(self) -> str:
        if self.state.settings.sandbox and (executor := self.state.settings.executor):
            return f"Commands run on {executor}, where this sandbox does not confine them."
        problem = self.state.settings.sandbox and self.runtime.services.sandbox.problem
        return f"There is no sandbox: {problem}. So commands ask first, even in auto mode." if problem else ""

    async def get_ready(self, *, needs_model: bool = True) -> None:
        self.require_idle()
        await self.recover()
        self.warn_of_neighbours()
        await self.reload()
        if unread := self.project.config.unread_limits:
            raise UsageError(f"{unread[0]} Nothing is spent without that limit. Mend it, then try again.")
        self.runtime.setup.rules = self.project.rules()
        self.warn(*unused_hook_warnings(self.project.config))
        self.start_servers()
        skills, warnings = load_skills(self.runtime.workspace, trusted=self.project.trusted)
        self.runtime.setup.skills = {name: skill for name, skill in skills.items() if skill.status == "active"}
        self.warn(*self.runtime.setup.rules.warnings, *warnings, self.sandbox_warning)
        if needs_model and not self.state.prepared:
            await self.choose_model()
        self.require_idle()

    def _start(self, work: Callable[[Runtime], Awaitable[None]] | None = None) -> None:
        self.failure, self.runtime.controls.pause_wanted = None, False
        self._task = asyncio.create_task(self._work(work or self._turn))
        self.journal.show(WorkChanged(True))

    async def _work(self, work: Callable[[Runtime], Awaitable[None]]) -> None:
        try:
            try:
                await work(self.runtime)
            except asyncio.CancelledError:
                if self._stopping and self.state.status in ("running", "waiting"):
                    self._end_turn(self._stopping)
                elif any(call.typed for call in self.state.calls):
                    settle_all(self.runtime, "the user interrupted it")
                elif self._stopping:
                    self.journal.append(e.NoticeShown("Interrupted."))
        except WakelineError as error:
            self.failure = str(error)
        except Exception as error:
            log.exception("A turn failed")
            self.failure = f"wakeline has a fault ({type(error).__name__}: {error}). Its log has the details."
        finally:
            self._task = self.runtime.local.compaction_wanted = None
            self.journal.update_index()
            self.journal.show(WorkChanged(False, self.failure))
