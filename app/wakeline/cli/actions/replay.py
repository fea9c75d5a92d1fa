"""Sending a stored session's request again, and printing the replies."""

import asyncio
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from wakeline.cli.launch_options import workspace_of
from wakeline.cli.output import say, say_json, warn
from wakeline.config.environment import expand_user
from wakeline.config.models.addresses import parse_address
from wakeline.core.errors import UsageError
from wakeline.core.text import count
from wakeline.core.values import Json
from wakeline.host.display.call_list import ListedCall, list_calls
from wakeline.host.display.reports import usage_line, usage_result
from wakeline.host.front_end import FrontEnd
from wakeline.host.handle.handle import SessionHandle
from wakeline.host.host import Host
from wakeline.host.options import Access, HostOptions, SessionOptions
from wakeline.host.replays.attempts import Attempt
from wakeline.ledger.store import Store
from wakeline.providers.process import WorkerProcess


def replay(args: Namespace) -> int:
    edited = _read_request(expand_user(args.request)) if args.request is not None else None
    options = _session_options(args)
    with closing(WorkerProcess()) as worker:
        return asyncio.run(_in_session(args, options, edited, worker))


def _read_request(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def _session_options(args: Namespace) -> SessionOptions:
    workspace = workspace_of(args)
    stored = Store.at(args.state_file).find(args.session, workspace)
    has_moved = args.workspace and not Path(stored.workspace).is_dir()
    return SessionOptions(
        workspace, resume=stored.id, move_to=workspace if has_moved else None, access=Access(trust=args.trust)
    )


async def _in_session(args: Namespace, options: SessionOptions, edited: str | None, worker: WorkerProcess) -> int:
    host = Host(HostOptions(state_file=args.state_file), notify=lambda news: warn(news.text), worker=worker)
    try:
        session = await host.open(options, FrontEnd())
        call = _chosen_call(list_calls(session.records()), args.call)
        models = args.models or [call.model]
        if args.base_url:
            address = parse_address(args.base_url, "--base-url")
            models = [f"{model}@{address}" for model in models]
        if args.draft:
            say(await session.replays.draft(call.seq, models[0]))
            return 0
        return await _send_all(session, call, args, models=models, edited=edited)
    finally:
        await host.close()


def _chosen_call(calls: list[ListedCall], number: int | None) -> ListedCall:
    if not calls:
        raise UsageError("That session has no request to replay. An imported one has none of its earlier requests.")
    if number is None:
        return next((call for call in reversed(calls) if not call.thread), calls[-1])
    if not 1 <= number <= len(calls):
        raise UsageError(f"There is no call {number}. That session has {count(len(calls), 'call')}, counted from 1.")
    return calls[number - 1]


async def _send_all(
    session: SessionHandle, call: ListedCall, args: Namespace, *, models: list[str], edited: str | None
) -> int:
    """Print the original and the new replies, even if a later one cannot be sent. Return the exit code."""
    earlier = len(await session.lookups.attempts(call.seq))
    try:
        for model in models:
            await session.replays.send(call.seq, model, edited=edited, insists_on_model=bool(args.models))
    finally:
        attempts = await session.lookups.attempts(call.seq)
        original, new = attempts[0], attempts[earlier:]
        if new and args.json:
            say_json([_as_data(attempt) for attempt in (original, *new)])
        elif new:
            say("\n\n".join(map(_as_text, (original, *new))))
    return 0 if all(attempt.call.was_answered for attempt in new) else 1


def _as_data(attempt: Attempt) -> Json:
    return {
        "model": attempt.call.model,
        "response": attempt.text,
        "usage": usage_result(attempt.usage) | {"cached_tokens": attempt.usage.cached_tokens},
        "tool_calls": [{"tool": call.name, "arguments": call.arguments} for call in attempt.tool_calls],
        "error": attempt.error or None,
        "call": attempt.call.number,
        "form": attempt.form,
        "duration_s": attempt.call.duration_s,
    }


def _as_text(attempt: Attempt) -> str:
    heading = f"── Call {attempt.call.number}, {attempt.form}: {attempt.call.model}, {usage_line(attempt.usage)}"
    return "\n".join([heading, *attempt.notices, attempt.as_text])
