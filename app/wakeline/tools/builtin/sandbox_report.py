"""What the tools that run code add to their results about the sandbox."""

from dataclasses import replace

from wakeline.core import events as e
from wakeline.tools.tool import ToolContext, ToolResult


def with_sandbox_report(result: ToolResult, context: ToolContext) -> ToolResult:
    """Tell the model and the user what the sandbox has refused or renamed since they were last told."""
    report = context.sandbox.take_report() if context.sandbox else ""
    if not report:
        return result
    return replace(result, output=f"{result.output}\n[{report}]", event=e.NoticeShown(report, "warning"))
