"""Review: a fresh context holds the task and the plan against what was really changed and run."""

import asyncio
from dataclasses import replace
from functools import partial

from wakeline.config.workspace.git import git_folder
from wakeline.core import events as e
from wakeline.core.cancellation import in_thread
from wakeline.core.errors import UsageError
from wakeline.core.findings import REVIEW_THREAD
from wakeline.core.state import Turn
from wakeline.core.timeline import branch
from wakeline.core.values import ToolCall
from wakeline.engine.context.originals import original_records
from wakeline.engine.context.user_words import words_in
from wakeline.engine.model.budget_checks import check_turn_budgets
from wakeline.engine.model.replies import new_call_id
from wakeline.engine.review.check_command import check_findings
from wakeline.engine.review.evidence import diffs_by_file, evidence_of_turn, evidence_on_demand
from wakeline.engine.review.git_changes import changes_in_git
from wakeline.engine.review.judging import judge
from wakeline.engine.review.scope import Scope, read_scope
from wakeline.engine.runtime import Runtime
from wakeline.tools.builtin.execute_command import EXECUTE_COMMAND

_CHECK_TIMEOUT_S = 1800


def start_check(runtime: Runtime) -> bool:
    """Open a call of the project's `check` command, which then passes the gate. Tell whether there is one."""
    command = runtime.setup.config.fields.check.strip()
    if not command:
        return False
    call = ToolCall(new_call_id(runtime), EXECUTE_COMMAND.name, {"command": command, "timeout": _CHECK_TIMEOUT_S})
    runtime.append(e.CommandTyped(call, check=True))
    return True


async def review_turn(runtime: Runtime, turn: Turn) -> None:
    """Review the turn. If the project's check has not run yet, start it instead."""
    if not turn.checked and not runtime.state.planning and start_check(runtime):
        return
    check_turn_budgets(runtime, turn)
    records = await _records_since(runtime, turn.work_began)
    reply_seq = turn.reply.seq if turn.reply else turn.began
    evidence = await asyncio.to_thread(evidence_of_turn, runtime, turn, records)
    evidence.failures = check_findings([record for record in records if record.seq > reply_seq])
    evidence.said_earlier = await _said_before(runtime, turn.work_began)
    review = await judge(runtime, evidence)

    round_number = turn.reviews + 1
    is_concluding = (runtime.state.turn or turn).concluding  # The user may have asked for that meanwhile.
    is_last_round = round_number >= runtime.state.settings.review_max_rounds or is_concluding
    # A flow has ended by now, and takes no feedback.
    sent_back = bool(review.findings) and not is_last_round and not turn.flow
    runtime.append(replace(review, round=round_number, sent_back=sent_back))


async def changes_to_review(runtime: Runtime, words: str, *, staged: bool) -> tuple[Scope, dict[str, str]]:
    """Return what the user's words ask a review of, and its diffs: from git, or else those of the last turn."""
    turn = runtime.state.turn
    workspace = runtime.workspace
    in_git = not runtime.state.settings.executor and bool(await asyncio.to_thread(git_folder, workspace.root))
    scope = await asyncio.to_thread(read_scope, words, workspace.root, in_git=in_git, staged=staged)
    if in_git:
        diffs = await in_thread(partial(changes_in_git, scope.base, workspace, runtime.journal.secrets, staged=staged))
    elif turn:
        records = await _records_since(runtime, turn.work_began)
        diffs = await asyncio.to_thread(diffs_by_file, runtime, records)
    else:
        diffs = {}
    if not diffs and staged:
        raise UsageError("There are no staged changes to review.")
    if not diffs:
        advice = " /review now BASE reviews a whole branch." if in_git and not scope.base else ""
        raise UsageError(f"There are no changes to review.{advice}")
    return scope, diffs


async def review_changes(runtime: Runtime, scope: Scope, diffs: dict[str, str], *, began: int) -> e.ReviewFinished:
    """Review the diffs on demand. A check that has run since the record numbered `began` counts."""
    records = await _records_since(runtime, began)
    evidence = evidence_on_demand(runtime.state, scope, diffs, records)
    evidence.failures = check_findings(records)
    evidence.said_earlier = await _said_before(runtime, began)
    event = replace(await judge(runtime, evidence), round=0, subject=scope.subject)
    runtime.append(event)
    return event


async def _records_since(runtime: Runtime, seq: int) -> list[e.Record]:
    """Return the records from that one on. What an earlier reviewer did is no part of the work."""

    def select() -> list[e.Record]:
        records = branch(runtime.journal.records)
        return [record for record in records if record.seq >= seq and record.thread != REVIEW_THREAD]

    return await asyncio.to_thread(select)


async def _said_before(runtime: Runtime, seq: int) -> list[e.UserWords]:
    return list(words_in(record for record in await original_records(runtime) if record.seq < seq))
