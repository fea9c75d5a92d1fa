"""Running a call that the gate has admitted, between the record of its start and that of its result."""

import asyncio
import time
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import assert_never

from wakeline.core import events as e
from wakeline.core.errors import StorageError
from wakeline.core.text import one_line
from wakeline.core.values import Effect, Image, ToolCall
from wakeline.engine.calls import hooks
from wakeline.engine.calls.examination import ExaminedCall, is_resuming
from wakeline.engine.calls.results import failed_result, record_result
from wakeline.engine.calls.shell_patches import as_meant
from wakeline.engine.disk import wait_for_disk
from wakeline.engine.model.replies import new_call_id
from wakeline.engine.rewind.checkpoints import Recording
from wakeline.engine.rewind.safeguards import Safeguarded
from wakeline.engine.rewind.sources import Source
from wakeline.engine.runtime import Runtime
from wakeline.policy.budgets import BudgetSpentError
from wakeline.tools.tool import Action, NestedCall, Redirect, RunResult, Suspended, ToolResult

_MOST_REDIRECTS = 5
_MOST_SUMMARY_CHARACTERS = 300


class CallRunner:
    """Only the gate makes one, for a call that may run now."""

    def __init__(self, runtime: Runtime, examined: ExaminedCall, effect: Effect) -> None:
        """For a command that only reads, `effect` is "read"."""
        self._runtime = runtime
        self._journal = runtime.journal
        self._examined = examined
        self._open_call = examined.open_call
        self._call = examined.open_call.call
        self._effect = effect
        self.intent = examined.action.intent

    async def run(self) -> None:
        async with self._recording() as recording, self._safeguards() as safeguarded:
            if not is_resuming(self._open_call):
                self._journal.append(self._start_event(recording, safeguarded), self._runtime.thread, sync=False)
                await wait_for_disk(self._sync_and_find_secrets)
            began = time.monotonic()
            result = await _attempt(self._examined.action)
            duration_s = time.monotonic() - began
            if isinstance(result, ToolResult):
                recording.output = result.output
                recording.made = result.changes
                safeguarded.output = result.output
        if isinstance(result, ToolResult):
            output = "\n".join([result.output, *(f"[{remark}]" for remark in safeguarded.remarks)])
            await self._complete(replace(result, output=output), duration_s)
        else:
            self._record_next_stage(result)

    def _recording(self) -> AbstractAsyncContextManager[Recording]:
        checkpoints = self._runtime.services.checkpoints
        intent = self.intent
        owner = (self._call.id, self._runtime.thread)
        if intent.changes and not intent.remote:
            return checkpoints.around_edit(owner, dict(zip(intent.changes, intent.files, strict=True)))
        if self._effect not in ("command", "mcp") or intent.remote:
            return nullcontext(Recording())
        if not self._open_call.is_agents:
            return checkpoints.around_users_command()
        return checkpoints.around_command(owner, Source.of(intent, self._runtime.workspace.root))

    def _safeguards(self) -> AbstractAsyncContextManager[Safeguarded]:
        intent = self.intent
        if intent.sandbox == "inside" and self._effect == "command" and not intent.job:  # A job got its own earlier.
            return self._runtime.services.safeguards.around(self._call.id, intent)
        return nullcontext(Safeguarded())

    def _start_event(self, recording: Recording, safeguarded: Safeguarded) -> e.CallStarted:
        intent = self.intent
        folder, *other_folders = self._examined.folders or [""]
        return e.CallStarted(
            self._call.id,
            self._call.name,
            one_line(self._journal.secrets.mask(intent.summary), _MOST_SUMMARY_CHARACTERS),
            repeatable=intent.repeatable,
            changes=() if intent.remote else intent.changes,  # After a crash we could not look there.
            new_folders=recording.new_folders,
            folder=folder,
            other_folders=tuple(other_folders),
            effect=self._effect,
            checkpoint=recording.checkpoint,
            sandboxed=intent.sandbox == "inside",
            remote=intent.remote,
            history=safeguarded.history,
        )

    def _sync_and_find_secrets(self) -> None:
        """Do what the disk must do before an effect begins. The call may meet a secret file that is new."""
        self._journal.sync()
        self._journal.secrets.refresh()

    def _record_next_stage(self, stage: NestedCall | Redirect | Suspended) -> None:
        """Record what must happen next for a call that has run and has no result yet."""
        runtime = self._runtime
        match stage:
            case NestedCall():
                nested = ToolCall(new_call_id(runtime), stage.tool, stage.arguments)
                runtime.append(e.CallNested(self._call.id, as_meant(nested, runtime.tools)))
            case Redirect() if self._open_call.edits.count("redirect") < _MOST_REDIRECTS:
                runtime.append(e.CallEdited(replace(self._call, arguments=stage.arguments), "redirect"))
            case Redirect():
                result = ToolResult(f"{stage.explanation} That is too many redirects.", "failed")
                record_result(runtime, self._open_call, result)
            case Suspended():
                pass
            case _:
                assert_never(stage)

    async def _complete(self, result: ToolResult, duration_s: float) -> None:
        """Record the result of a call that has run, and then run the user's hooks for it."""
        runtime = self._runtime
        images = await wait_for_disk(partial(self._find_secrets_and_store_images, result))
        if result.event:
            runtime.append(result.event)
        finished = record_result(runtime, self._open_call, result, duration_s=duration_s, images=images)
        if not runtime.setup.config.hooks or self._open_call.typed or result.outcome not in ("ok", "failed"):
            return
        tool = runtime.all_tools.get(self._call.name)
        task = asyncio.current_task()
        is_interrupted = task and task.cancelling()
        if tool and not is_interrupted:
            command = {"command": self.intent.command, "job": self.intent.job} if self.intent.job else None
            forms = hooks.forms_of(self._call.name, tool, self._examined.arguments, command=command)
            await hooks.after_tool(runtime, forms, finished)

    def _find_secrets_and_store_images(self, result: ToolResult) -> tuple[Image, ...]:
        """Do what the disk must do before a result is recorded."""
        may_have_written_anywhere = self._effect in ("command", "mcp")
        self._journal.secrets.refresh(thorough=may_have_written_anywhere)
        blobs = self._journal.blobs
        return tuple(Image(blobs.put(image.data), image.media_type, image.name) for image in result.images)


async def _attempt(action: Action) -> RunResult:
    """Run the action. An error becomes a failed result, unless it must stop the turn."""
    try:
        return await action.run()
    except (StorageError, BudgetSpentError):
        raise
    except Exception as error:
        return failed_result(error)
