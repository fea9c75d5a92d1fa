"""An approval as every front end shows it, with nothing in it hidden."""

from dataclasses import replace

from wakeline.core.events import ApprovalRequested
from wakeline.core.text import revealed


def reveal_approval(asked: ApprovalRequested) -> ApprovalRequested:
    """Return a copy to draw from, in which hidden characters are visible. Its arguments stay exact."""
    preview = _revealed_diff(asked.preview) if asked.effect == "edit" else revealed(asked.preview)
    run_command = f"Run {asked.preview}"
    if asked.preview and asked.summary.startswith(run_command):
        rest = asked.summary.removeprefix(run_command)
        summary = f"Run {preview}{revealed(rest, inline=True)}"
    else:
        summary = revealed(asked.summary, inline=True)
    always = tuple(replace(grant, pattern=revealed(grant.pattern, inline=True)) for grant in asked.always)
    return replace(asked, summary=summary, reason=revealed(asked.reason), preview=preview, always=always)


def describe_approval(asked: ApprovalRequested) -> str:
    """Return the whole request as plain text."""
    shown = reveal_approval(asked)
    preview = "" if shown.preview in shown.summary else shown.preview
    return "\n".join(filter(None, [shown.summary, preview, shown.reason]))


def _revealed_diff(diff: str) -> str:
    """Reveal a diff so that each line keeps its place and its sign, which line numbers and colours go by."""
    lines = diff.split("\n")
    return "\n".join(" " + revealed(line[1:]) if line.startswith(" ") else revealed(line) for line in lines)
