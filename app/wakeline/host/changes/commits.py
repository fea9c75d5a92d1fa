"""The steps of a commit: asking what must be asked, drafting its message, and making it."""

import asyncio
import shlex
import threading
from functools import partial

from wakeline.config.environment import with_tilde
from wakeline.config.secrets.child_environment import ChildEnvironment
from wakeline.config.workspace.git import git_branch
from wakeline.core import events as e
from wakeline.core.cancellation import in_thread
from wakeline.core.confirmation import Offer
from wakeline.core.errors import UsageError
from wakeline.core.file_changes import FileDiff
from wakeline.core.live import Progress
from wakeline.core.text import count, one_line, some_of
from wakeline.engine.calls.rule_checks import rule_against_reading
from wakeline.engine.changes.commit.candidates import Candidates, Question, find_candidates
from wakeline.engine.changes.commit.committer import Commit, CommitError, commit
from wakeline.engine.changes.commit.contents import store_entries
from wakeline.engine.changes.commit.hooks import changed_controls
from wakeline.engine.changes.commit.message import draft_message
from wakeline.engine.changes.commit.proposal import Proposal, diff_asked_about, propose
from wakeline.engine.changes.commit.repository import Repository
from wakeline.engine.runtime import Runtime
from wakeline.host.errors import StalePreviewError
from wakeline.host.session.session import Session
from wakeline.tools.builtin.execute_command import EXECUTE_COMMAND

_MOST_QUESTIONS = 20
_RECENT_MESSAGES = 10
_RECENT_REQUESTS = 5


async def get_ready(session: Session, message: str) -> None:
    """Refuse a commit that a rule forbids, or whose hooks the user does not want to run. No git has run by then."""
    if session.state.pending:
        raise UsageError("Something is waiting for your answer. Give that first, or /cancel the turn.")
    await session.preparation.get_ready(needs_model=False)
    await asyncio.to_thread(_require_no_rule_against, session.runtime, ["commit", "-m", message])
    records = list(session.journal.records)
    changed = await asyncio.to_thread(changed_controls, session.checkout.root, records)
    allowed = session.review_marks.allowed_hooks
    names = [
        with_tilde(session.runtime.workspace.name(path))
        for path, time in changed.items()
        if (path, time) not in allowed
    ]
    if not names:
        return
    what = f"These decide what git runs for a commit, and have changed during this session: {some_of(names)}."
    offer = Offer("Run git's hooks?", f"{what}\nThey run outside any sandbox.", yes="Run them", no="Do not commit")
    confirm = session.audience.confirm
    if not (confirm and await confirm(offer)):
        advice = "" if confirm else " Commit from the app, which asks."
        raise UsageError(f"Nothing was committed. {what}{advice}")
    allowed.update(changed.items())


def _require_no_rule_against(runtime: Runtime, arguments: list[str]) -> None:
    if block := runtime.setup.rules.check(EXECUTE_COMMAND.name, {"command": shlex.join(["git", *arguments])}):
        raise UsageError(f"Nothing was committed. `git {arguments[0]}` is {block}")


async def agree_on_proposal(session: Session) -> Proposal:
    """Work out what to commit. What may be the user's own is put to them, and left out if there is nobody to ask."""
    runtime = session.runtime
    environment = ChildEnvironment.of(runtime.setup.config, runtime.state.settings.provider).for_command()
    repository = await asyncio.to_thread(Repository.around, session.checkout.root, environment)
    candidates = await asyncio.to_thread(find_candidates, runtime, repository)
    agreed = {
        question for question in candidates.questions[:_MOST_QUESTIONS] if await _ask(session, candidates, question)
    }
    proposal = await asyncio.to_thread(propose, runtime, repository, candidates, agreed)
    if not proposal.files:
        raise UsageError("\n".join(["This session has nothing to commit.", *_left_out(proposal)]))
    await asyncio.to_thread(_require_no_rule_against, runtime, ["add", *(file.path for file in proposal.shown)])
    return proposal


async def _ask(session: Session, candidates: Candidates, question: Question) -> bool:
    confirm = session.audience.confirm
    if not confirm:
        return False
    file = await asyncio.to_thread(diff_asked_about, session.runtime, candidates, question)
    if not file:
        return False
    title = session.journal.secrets.mask(f"Commit {question.place}, although {question.reason}?")
    return await confirm(Offer(title, "\n".join(file.lines) or file.heading, yes="Commit it", no="Leave it out"))


async def draft(runtime: Runtime, proposal: Proposal) -> str:
    """Have the model draft a message. It is not shown the lines of a file that a rule keeps it from reading."""

    def diffs() -> list[FileDiff]:
        return [
            FileDiff(file.name, file.heading)
            if rule_against_reading(runtime.setup.rules, runtime.workspace, file.path)
            else file.as_diff
            for file in proposal.shown
        ]

    messages = (record.event for record in runtime.journal.records if not record.thread)
    requests = [event.text for event in messages if isinstance(event, e.MessageSent | e.MessageDelivered)]
    return await draft_message(
        runtime,
        diffs=await asyncio.to_thread(diffs),
        requests=requests[-_RECENT_REQUESTS:],
        recent_messages=await asyncio.to_thread(proposal.repository.recent_messages, _RECENT_MESSAGES),
    )


async def make_commit(runtime: Runtime, proposal: Proposal, message: str) -> str:
    """Commit, tell the model and the user, and return the report. Without a message, the model's draft is used."""
    journal = runtime.journal
    if not message:
        message = await draft(runtime, proposal)
        await asyncio.to_thread(_require_no_rule_against, runtime, ["commit", "-m", message])
    runtime.show(Progress("Committing"))
    try:
        async with runtime.services.checkpoints.around_users_command():  # What a hook changes is no agent's work.
            made = await in_thread(partial(_commit, runtime, proposal, message))
    except CommitError as error:
        output = await asyncio.to_thread(journal.secrets.mask_output, str(error))
        raise CommitError(f"{output}\nThe message was: {message}") from None
    branch = await asyncio.to_thread(git_branch, proposal.repository.top)
    subject = one_line(message.partition("\n")[0])
    names = some_of([file.name for file in proposal.shown])
    lines = [f"Committed {made.id[:8]} on {branch}: {subject}", f"{count(len(proposal.shown), 'file')}: {names}"]
    lines += _left_out(proposal)
    if made.changed_by_hooks:
        lines.append(f"A hook changed what was committed of: {some_of(made.changed_by_hooks)}")
    report = journal.secrets.mask("\n".join(lines))
    runtime.append(e.NoteAdded("committed", f"The user has committed your changes to {names} as {made.id[:8]}."))
    runtime.append(e.NoticeShown(report, "warning" if proposal.left_out or made.changed_by_hooks else "info"))
    return report


def _commit(runtime: Runtime, proposal: Proposal, message: str, abandoned: threading.Event) -> Commit:
    repository = proposal.repository
    if find_candidates(runtime, repository) != proposal.candidates:
        raise StalePreviewError("the files or the branch changed after you were shown this")
    return commit(
        repository, store_entries(proposal.files, proposal.candidates.head_files, repository), message, abandoned
    )


def _left_out(proposal: Proposal) -> list[str]:
    return [f"Left out: {some_of(proposal.left_out)}"] if proposal.left_out else []
