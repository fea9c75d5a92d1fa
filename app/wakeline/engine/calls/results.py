"""Recording a call's result, whether or not the call ran."""

import logging
from typing import cast

from wakeline.core import events as e
from wakeline.core.errors import ToolError
from wakeline.core.state import OpenCall
from wakeline.core.text import one_line, to_json
from wakeline.core.tool_traits import ToolKind
from wakeline.core.values import Image
from wakeline.engine.runtime import Runtime
from wakeline.tools.tool import ToolResult
from wakeline.tools.traits import traits_of

log = logging.getLogger(__name__)

_MOST_ARGUMENT_CHARACTERS = 2000


def record_result(
    runtime: Runtime, open_call: OpenCall, result: ToolResult, *, duration_s: float = 0, images: tuple[Image, ...] = ()
) -> e.CallFinished:
    call = open_call.call
    output = result.output
    if open_call.edits and traits_of(call.name).kind is ToolKind.PLAN:
        output = f"The user edited the plan. {output}"
    elif open_call.edits:
        who = "The user changed the arguments" if "user" in open_call.edits else "This was redirected"
        output += f"\n[{who} to {one_line(to_json(call.arguments), _MOST_ARGUMENT_CHARACTERS)}]"
    finished = e.CallFinished(
        call.id,
        call.name,
        result.outcome,
        output,
        duration_s=round(duration_s, 3),
        diff=result.diff,
        images=images,
        seen=result.seen,
        changed=result.changes[0].path if result.changes else None,
        changes=result.changes,
        exit_code=result.exit_code,
        checks=result.checks,
        ended_job=result.ended_job,
    )
    return cast(e.CallFinished, runtime.append(finished).event)


def failed_result(error: Exception) -> ToolResult:
    if isinstance(error, ToolError):
        return ToolResult(str(error), "failed")
    if isinstance(error, OSError):
        return ToolResult(f"The system refused: {error}", "failed")
    log.error("A tool failed", exc_info=error)
    return ToolResult(f"The tool failed unexpectedly ({type(error).__name__}: {error}). Try another way.", "failed")
