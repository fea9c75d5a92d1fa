"""/diff: what the agent has changed."""

import asyncio

from wakeline.host.screens import ShowDiff
from wakeline.host.slash.callers import ANYONE
from wakeline.host.slash.command import Command, Context, Result

_SPANS = {"turn": "The last turn", "session": "Everything so far"}


async def diff(context: Context, text: str) -> Result:
    from wakeline.host.changes.listing import list_changes  # Most scripts are spared the import.

    span = text.lower().removeprefix("--")
    changes = await asyncio.to_thread(list_changes, context.session, span)
    if changes.files:
        parts = [*(str(file.as_diff) for file in changes.files), changes.remark]
        return Result("\n\n".join(part for part in parts if part), screen=ShowDiff(span))
    if span == "session":
        report = "This session has changed no file."
    else:
        report = "That turn changed no file. /diff session shows all."
    return Result(f"{report}\n{changes.remark}" if changes.remark else report)


COMMANDS = (Command("diff", diff, "[turn|session|N]", "Review what the agent changed", callers=ANYONE, choices=_SPANS),)
