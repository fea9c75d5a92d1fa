"""/commit: committing this session's changes, and nothing else."""

import asyncio
import re
from functools import partial

from wakeline.config.workspace.git import git_branch
from wakeline.host.errors import StalePreviewError
from wakeline.host.screens import PreviewCommit
from wakeline.host.slash.arguments import unquote
from wakeline.host.slash.callers import RemoteOnlyIf
from wakeline.host.slash.command import Command, Context, Result

_ARGUMENTS = re.compile(r"(?:--preview (?P<key>\w+)\s*)?(?P<flag>-a?m\s+)?(?P<message>.*)", re.DOTALL)


async def commit(context: Context, text: str) -> Result:
    from wakeline.host.changes import commits  # Most sessions are spared the import.

    session = context.session
    arguments = _ARGUMENTS.fullmatch(text)
    assert arguments
    message = arguments["message"]
    if message.count(message[:1]) == 2:  # It may be in quotes, as for git.
        message = unquote(message).strip()
    await commits.get_ready(session, message)
    if arguments["key"]:
        proposal = session.review_marks.proposal
        if not proposal or proposal.key != arguments["key"]:
            raise StalePreviewError("what you were shown is out of date")
    else:
        proposal = await commits.agree_on_proposal(session)
    if not message and context.front_end.shows(PreviewCommit):
        session.review_marks.proposal = proposal
        branch = await asyncio.to_thread(git_branch, session.checkout.root) or ""
        return Result(
            screen=PreviewCommit(key=proposal.key, branch=branch, files=proposal.shown, left_out=proposal.left_out)
        )
    session.review_marks.proposal = None
    job = partial(commits.make_commit, proposal=proposal, message=message)
    await session.turns.start_side_job(job, needs_model=not message)
    return Result(started_side_job=True)


COMMANDS = (
    # A browser has no screen on which to edit a draft.
    Command(
        "commit", commit, "[MESSAGE]", "Commit this session's changes, and nothing else", callers=RemoteOnlyIf(bool)
    ),
)
