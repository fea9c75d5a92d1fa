"""The project's `check` command, whose result counts in a review whatever the reviewer says."""

from wakeline.config.config import Config
from wakeline.core import events as e
from wakeline.core.checks import verdict_of
from wakeline.core.tokens import clipped
from wakeline.core.values import Finding

_MOST_OUTPUT_BYTES = 1500


def check_findings(records: list[e.Record]) -> list[Finding]:
    """Return a finding if the latest `check` command among these records did not pass."""
    events = [record.event for record in records]
    calls = [event.call for event in events if isinstance(event, e.CommandTyped) and event.check]
    if not calls:
        return []
    call = calls[-1]
    result = next((event for event in events if isinstance(event, e.CallFinished) and event.call_id == call.id), None)
    if not result:
        return []
    verdict = verdict_of(result.checks)
    if result.outcome == "failed" or verdict == "failed":
        ending = "failed"
    elif result.outcome != "ok":
        ending = "did not finish"
    elif verdict == "unknown":
        ending = "gave no verdict, as its own exit code is not known"
    else:
        return []
    output = clipped(result.output, _MOST_OUTPUT_BYTES)
    return [Finding(f"The check `{call.arguments['command']}` {ending}:\n{output}", severity="high")]


def why_check_was_skipped(config: Config) -> str:
    """Say why a `check` command that the settings hold, or may hold, has not run. Return "" if there is none."""
    if config.unreadable and not config.fields.check:
        return "Your settings cannot be read, so a `check` command in them may not have run."
    if_trusted = config.if_trusted
    if not if_trusted:
        return ""
    if if_trusted.fields.check not in ("", config.fields.check):
        return "The `check` command in .wakeline/config.json did not run, as this folder is not trusted. Give --trust."
    if if_trusted.problems_with("check") != config.problems_with("check"):
        return ".wakeline/config.json may hold a `check` command, but cannot be read. Mend it, and give --trust."
    return ""
