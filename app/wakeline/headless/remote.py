"""Following a run on a gateway, and answering what it asks."""

import asyncio

from wakeline.config.gateway import Gateway
from wakeline.core import events as e
from wakeline.core.json_values import as_list, as_object, as_text, lookup
from wakeline.core.text import for_terminal, one_line, revealed, to_json
from wakeline.core.values import Json
from wakeline.headless.piped import StandardInput
from wakeline.headless.progress import ProgressLog
from wakeline.headless.run import EXIT_REVIEW_NOT_PASSED
from wakeline.headless.terminal import Terminal
from wakeline.host.display.items import describe_call
from wakeline.host.display.reports import review_failure
from wakeline.host.network.remote_runs import RemoteRuns, output_text

_EXIT_CODES = {"completed": 0, "failed": 1, "cancelled": 130}


def _calls_of(wait: Json) -> list[Json]:
    return list(map(as_object, as_list(lookup(wait, "details.tool_calls"))))


def _described(calls: list[Json]) -> str:
    return "; ".join(describe_call(as_text(each.get("name")), as_object(each.get("arguments"))) for each in calls)


class Follower:
    def __init__(self, gateway: Gateway, run_id: str, poll_s: float, first: str | bool | None = None) -> None:
        """`first` answers the question that is pending, or, as a boolean, the approval."""
        self._runs = RemoteRuns(gateway)
        self._root = run_id
        self._poll_s = poll_s
        self._first = first
        self._cursors = {run_id: 0}  # of the run, and of each child that has not ended
        self._answered: set[tuple[str, int]] = set()  # each a run, and its cursor then
        self._log, self._terminal = ProgressLog(), Terminal.find()
        self._input = StandardInput(self._log.line)
        self._output: Json = {}

    async def follow(self) -> int:
        """Gives the exit code."""
        try:
            while True:
                for run_id in list(self._cursors):
                    if (code := await self._look_at(run_id)) is not None:
                        return code
                await asyncio.sleep(self._poll_s)
        finally:
            if self._terminal:
                self._terminal.close()

    async def _look_at(self, run_id: str) -> int | None:
        run = await self._runs.summary(run_id)  # first, so that all its records are there to be read
        while records := await self._runs.records(run_id, after=self._cursors[run_id]):
            self._cursors[run_id] += len(records)
            for record in records:
                self._show(record, run_id)
        status, wait = as_text(run.get("status")), as_object(run.get("waiting"))
        if status in _EXIT_CODES and run_id != self._root:
            del self._cursors[run_id]
        elif status in _EXIT_CODES:
            return self._report(status, run)
        elif run.get("paused"):
            return self._leave("The run is paused.")
        elif _calls_of(wait) or wait.get("prompt"):
            return await self._answer(run_id, wait)
        elif wait.get("reason") in ("event", "job"):
            return self._leave(f"The run waits for {wait.get('wait_key')}.")
        return None

    def _show(self, record: Json, run_id: str) -> None:
        kind, status, result = lookup(record, "effect.type"), record.get("status"), as_object(record.get("result"))
        if child := lookup(result, "wait.details.sub_run_id"):
            self._cursors.setdefault(as_text(child), 0)
        elif (kind, status) == ("tool_calls", "started"):
            calls = list(map(as_object, as_list(lookup(record, "effect.payload.tool_calls"))))
            self._log.line(f"• {_described(calls)}")
        elif (kind, status) == ("answer_user", "completed"):
            self._log.line(as_text(result.get("message")))
        elif result.get("completed") and run_id == self._root:
            self._output = as_object(result.get("output"))
        for failed in (x for x in map(as_object, as_list(result.get("results"))) if not x.get("success")):
            self._log.line(f"  {failed.get('name')} failed: {one_line(as_text(failed.get('error')), 200)}")

    async def _answer(self, run_id: str, wait: Json) -> int | None:
        if (run_id, self._cursors[run_id]) in self._answered:  # Another gateway applies a command only later.
            return None
        key = as_text(wait.get("wait_key"))
        calls, choices = _calls_of(wait), tuple(map(as_text, as_list(wait.get("choices"))))
        whole_calls = (f"{each.get('name')} {to_json(each.get('arguments'), indent=2)}" for each in calls)
        prompt = as_text(wait.get("prompt")) or "\n".join(["Allow this?", *whole_calls])
        prompt = revealed(prompt) if calls else prompt
        question = e.QuestionAsked(
            "", prompt, choices or ("yes", "no") * bool(calls), wait.get("allow_free_text") is not False
        )
        first, self._first = self._first, None
        is_for_this = first is not None and isinstance(first, bool) == bool(calls)
        said = first if is_for_this else await self._input.answer_to(prompt)
        if said is None and self._terminal:
            reply = await self._terminal.question(question, approves=bool(calls))
            said = reply.text if reply else None
        if said is None:
            return self._leave(
                f"{prompt}\nThe run waits for that.", " --approve (or --deny)" if calls else " --answer TEXT"
            )
        given: Json = {"response": said}
        if calls:
            approved = said is True or as_text(said).strip().lower() in ("y", "yes")
            given = {"approved": approved, "reason": "" if said in (True, False, "n", "no") or approved else said}
        await self._runs.answer(run_id, key, given)
        self._answered.add((run_id, self._cursors[run_id]))
        return None

    def _leave(self, why: str, flags: str = "") -> int:
        self._log.line(f"{why} To carry on: wakeline gateway attach {self._root}{flags}")
        return 3

    def _report(self, status: str, run: Json) -> int:
        output = self._output
        if status != "completed":
            self._log.line(as_text(run.get("error")) or f"The run is {status}.")
        elif answer := output_text(output):
            print(for_terminal(answer).strip("\n"))
        if code := _EXIT_CODES[status] or int(output.get("success") is False):
            return code
        review = as_object(run.get("review"))
        if review.get("passed") is not False:
            return 0
        for finding in map(as_object, as_list(review.get("findings"))):
            parts = as_text(finding.get("place")), as_text(finding.get("text"))
            self._log.line("- " + ": ".join(filter(None, parts)))
        self._log.line(review_failure(review))
        return EXIT_REVIEW_NOT_PASSED
