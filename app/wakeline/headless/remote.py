"""Following a run on a gateway, and answering what it asks."""

import asyncio

from wakeline.config.gateway import Gateway
from wakeline.core import events as e
from wakeline.core.json_values import as_list, as_object, as_text, lookup
from wakeline.core.text import for_terminal, one_line, revealed, to_json
from wakeline.core.values import Json
from wakeline.headless.piped import StandardInput
from wakeline.headless.run import EXIT_CODES, EXIT_REVIEW_NOT_PASSED, Decision
from wakeline.host.console.progress import ProgressLog
from wakeline.host.console.terminal import Terminal
from wakeline.host.display.items import name_call
from wakeline.host.display.reports import review_failure
from wakeline.host.network.remote_runs import RemoteRuns, output_text

_EXIT_CODES_OF_ENDED_RUNS = {
    "completed": EXIT_CODES["completed"],
    "failed": EXIT_CODES["failed"],
    "cancelled": EXIT_CODES["interrupted"],
}


class RunFollower:
    def __init__(
        self,
        gateway: Gateway,
        run_id: str,
        poll_s: float,
        *,
        decision: Decision | None = None,
        answer: str | None = None,
    ) -> None:
        """Prepare to follow a run. `decision` and `answer` are only for the first approval or question that is met."""
        self.run_id = run_id
        self._runs = RemoteRuns(gateway)
        self._poll_s = poll_s
        self._decision = decision
        self._answer = answer
        self._cursors = {run_id: 0}  # the number of records read of the run, and of each child that has not ended
        self._answered_at: dict[str, int] = {}  # each run's cursor when it was last answered
        self._log = ProgressLog()
        self._terminal = Terminal.find()
        self._input = StandardInput(self._log.line)
        self._output: Json = {}

    async def follow(self) -> int:
        """Follow the run until it ends, or waits for what nobody here can give. Return the exit code."""
        try:
            while True:
                for run_id in list(self._cursors):
                    exit_code = await self._poll(run_id)
                    if exit_code is not None:
                        return exit_code
                await asyncio.sleep(self._poll_s)
        finally:
            if self._terminal:
                self._terminal.close()

    async def _poll(self, run_id: str) -> int | None:
        """Show what is new in one run. Return the exit code, if it is time to stop following."""
        run = await self._runs.summary(run_id)  # This comes first, so that all its records are there to be read.
        while records := await self._runs.records(run_id, after=self._cursors[run_id]):
            self._cursors[run_id] += len(records)
            for record in records:
                self._show(record, run_id)
        status = as_text(run.get("status"))
        wait = as_object(run.get("waiting"))
        if status in _EXIT_CODES_OF_ENDED_RUNS:
            if run_id == self.run_id:
                return self._report(status, run)
            del self._cursors[run_id]
        elif run.get("paused"):
            return self._leave("The run is paused.")
        elif _calls_to_approve(wait) or wait.get("prompt"):
            return await self._answer_wait(run_id, wait)
        elif wait.get("reason") in ("event", "job"):
            return self._leave(f"The run waits for {wait.get('wait_key')}.")
        return None

    def _show(self, record: Json, run_id: str) -> None:
        effect = lookup(record, "effect.type")
        status = record.get("status")
        result = as_object(record.get("result"))
        if child_id := lookup(result, "wait.details.sub_run_id"):
            self._cursors.setdefault(as_text(child_id), 0)
        elif effect == "tool_calls" and status == "started":
            calls = _objects(lookup(record, "effect.payload.tool_calls"))
            self._log.line(f"• {'; '.join(map(_describe, calls))}")
        elif effect == "answer_user" and status == "completed":
            self._log.line(as_text(result.get("message")))
        elif result.get("completed") and run_id == self.run_id:
            self._output = as_object(result.get("output"))
        for call in _objects(result.get("results")):
            if not call.get("success"):
                self._log.line(f"  {call.get('name')} failed: {one_line(as_text(call.get('error')), 200)}")

    async def _answer_wait(self, run_id: str, wait: Json) -> int | None:
        if self._answered_at.get(run_id) == self._cursors[run_id]:  # Another gateway applies a command only later.
            return None
        question = _question_of(wait)
        if _calls_to_approve(wait):
            payload = await self._get_approval(question)
            flags = " --approve (or --deny)"
        else:
            payload = await self._get_response(question)
            flags = " --answer TEXT"
        self._decision = None
        self._answer = None
        if payload is None:
            return self._leave(f"{question.question}\nThe run waits for that.", flags)
        await self._runs.answer(run_id, as_text(wait.get("wait_key")), payload)
        self._answered_at[run_id] = self._cursors[run_id]
        return None

    async def _get_approval(self, question: e.QuestionAsked) -> Json | None:
        if self._decision:
            return {"approved": self._decision == "approve", "reason": ""}
        text = await self._ask(question, approves=True)
        if text is None:
            return None
        if text.strip().lower() in ("y", "yes"):
            return {"approved": True, "reason": ""}
        return {"approved": False, "reason": "" if text in ("n", "no") else text}

    async def _get_response(self, question: e.QuestionAsked) -> Json | None:
        text = self._answer
        if text is None:
            text = await self._ask(question, approves=False)
        return None if text is None else {"response": text}

    async def _ask(self, question: e.QuestionAsked, *, approves: bool) -> str | None:
        """Return the answer from a pipe, or else from the terminal. Return None if neither gives one."""
        text = await self._input.answer_to(question.question)
        if text is not None or not self._terminal:
            return text
        reply = await self._terminal.question(question, approves=approves)
        return reply.text if reply else None

    def _leave(self, why: str, flags: str = "") -> int:
        self._log.line(f"{why} To carry on: wakeline gateway attach {self.run_id}{flags}")
        return EXIT_CODES["waiting"]

    def _report(self, status: str, run: Json) -> int:
        if status != "completed":
            self._log.line(as_text(run.get("error")) or f"The run is {status}.")
            return _EXIT_CODES_OF_ENDED_RUNS[status]
        if answer := output_text(self._output):
            print(for_terminal(answer).strip("\n"))
        if self._output.get("success") is False:
            return EXIT_CODES["failed"]
        review = as_object(run.get("review"))
        if review.get("passed") is not False:
            return EXIT_CODES["completed"]
        for finding in _objects(review.get("findings")):
            parts = [as_text(finding.get("place")), as_text(finding.get("text"))]
            self._log.line("- " + ": ".join(filter(None, parts)))
        self._log.line(review_failure(review))
        return EXIT_REVIEW_NOT_PASSED


def _question_of(wait: Json) -> e.QuestionAsked:
    """Return what a run asks. An approval is put as a question with yes and no."""
    prompt = as_text(wait.get("prompt"))
    choices = tuple(map(as_text, as_list(wait.get("choices"))))
    if calls := _calls_to_approve(wait):
        calls_in_full = [f"{call.get('name')} {to_json(call.get('arguments'), indent=2)}" for call in calls]
        prompt = revealed(prompt or "\n".join(["Allow this?", *calls_in_full]))
        choices = choices or ("yes", "no")
    free_text = wait.get("allow_free_text") is not False
    return e.QuestionAsked(call_id="", question=prompt, choices=choices, free_text=free_text)


def _calls_to_approve(wait: Json) -> list[Json]:
    return _objects(lookup(wait, "details.tool_calls"))


def _describe(call: Json) -> str:
    return name_call(as_text(call.get("name")), as_object(call.get("arguments")))


def _objects(value: object) -> list[Json]:
    return [as_object(entry) for entry in as_list(value)]
