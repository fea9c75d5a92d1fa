"""A turn's progress on standard error."""

import shutil
import sys
from contextlib import suppress
from typing import Literal

from wakeline.core import events as e
from wakeline.core.flow_state import is_flow_thread
from wakeline.core.live import OutputGrew, Progress, ReplyGrew, Update
from wakeline.core.state import State
from wakeline.core.text import for_terminal, one_line, progress_bar, revealed, to_json
from wakeline.core.timeline import branch
from wakeline.host.announcements import Announcement
from wakeline.host.display.flow_text import flow_cards, flow_message, flow_status, wait_line
from wakeline.host.display.items import OUTCOME_WORDS, stage_of
from wakeline.host.display.notices import compaction_line, notice_for
from wakeline.host.display.receipts import Receipts

Verbosity = Literal["none", "default", "full"]


class ProgressLog:
    """Lines for what happened and, on a terminal, one more for what is happening."""

    def __init__(self, verbosity: Verbosity = "default") -> None:
        self._verbosity = verbosity
        self._warnings: set[str] = set()
        self._last_line = ""
        self._live = sys.stderr.isatty()
        self._status_shown = False
        self._streamed = ""
        self._last_step: tuple[str, int] | None = None
        self._started: set[str] = set()
        self._receipts = Receipts()
        self.outcome_follows = False  # of a review or a compaction, on standard output

    def _write(self, text: str) -> None:
        with suppress(OSError):  # nobody is reading progress, which is no reason to stop the work
            sys.stderr.write(("\r\x1b[K" if self._status_shown else "") + text)
            sys.stderr.flush()
        self._status_shown = False

    def line(self, text: str) -> None:
        self._last_line = text
        self._write(for_terminal(text) + "\n")

    def has_just_shown(self, text: str) -> bool:
        return self._live and text == self._last_line

    def clear(self) -> None:
        self._write("")

    def _status(self, text: str) -> None:
        if self._live:
            width = shutil.get_terminal_size().columns - 1
            shown = for_terminal(" ".join(text.split()))
            self._write(shown[-(width if shown.isascii() else width // 2) :])  # wide characters take two cells
            self._status_shown = True

    def notice(self, announcement: Announcement) -> None:
        """A script that goes on to a second session has one log for both, so it is not warned twice."""
        if announcement.text not in self._warnings:
            self.line(announcement.text)
        if announcement.level == "warning":
            self._warnings.add(announcement.text)

    def show(self, update: Update, state: State) -> None:
        event = update.event if isinstance(update, e.Record) else None
        if event and (said := flow_message(event)):
            self.line(said[0] if said[1] == "info" else f"{said[1].capitalize()}: {said[0]}")
        elif self._verbosity != "none":
            for line in self._flow_lines(event):
                self.line(line)
            self._show(update, state)
        elif isinstance(event, e.TurnEnded) and event.error and not getattr(update, "thread", ""):
            self.line(event.error)

    def _flow_lines(self, event: e.Event | None) -> list[str]:
        match event:
            case e.NodeStarted(place=place) if place.kind != "call":
                return [f"• {place.label}: {one_line(event.task)}"]
            case e.NodeWaited(until=until) if until:
                return [wait_line(event)]
            case e.EventEmitted():
                status, cards = flow_status(event), flow_cards(event)
                lines = [f"• The flow says: {tool} {one_line(text, 200)}" for tool, text, _ in cards]
                return [f"[{status[0]}]"] if status and status[0] else lines
            case e.NodesPassed() if self._verbosity == "full":
                return [
                    f"  {each.node} {each.label}"
                    + f" ×{each.times:,}" * (each.times > 1)
                    + f" → {one_line(to_json(each.gave), 300)}" * bool(each.gave)
                    for each in event.visits
                ]
            case e.NodeFinished(place=place) if self._verbosity == "full":
                return [f"  {place.node} {place.label} ← {to_json(event.result)}"]
            case e.NodeFinished(place=place, result={"content": str(text)}) if text.strip():
                return [f"  {one_line(text, 200)}"]
        return []

    def _show(self, update: Update, state: State) -> None:
        aside = isinstance(update, e.Record) and update.thread
        subagent = state.subagent(aside or "")
        who = f"{subagent.started.label}: " if subagent else ""
        match update.event if isinstance(update, e.Record) else update:
            case e.ReviewFinished() | e.ConversationCompacted() if self.outcome_follows:
                pass
            case e.ConversationCompacted() as event:
                self.line(who + compaction_line(event))
            case e.MessageSent() | e.ModelRequested() if not aside:
                self._streamed = ""
                self._status("Waiting for the model…")
            case ReplyGrew(text=text, reasoning=reasoning):
                self._streamed = (self._streamed + reasoning + text)[-500:]
                self._status(self._streamed)
            case e.ModelRequested() if subagent and subagent.is_node:
                self._streamed = ""
            case OutputGrew(call_id=call_id, text=text) if is_flow_thread(call_id):
                self._streamed = (self._streamed + text)[-500:]
                self._status(self._streamed)
            case e.TurnEnded() if is_flow_thread(aside or ""):  # The run's own ending says it.
                pass
            case OutputGrew(text=text):
                self._write(for_terminal(text))
            case Progress() as progress:
                self._progress(progress)
            case e.ModelReplied(text=text, calls=calls) as reply if (
                calls and text.strip() and not reply.final and not aside
            ):
                self.line(text.strip())
            case e.CommandTyped(check=True):
                self.line("The review's check:")
            case e.CallStarted(call_id=call_id, summary=summary):
                self._started.add(call_id)
                self.line(revealed(f"• {who}{summary}", inline=True))
            case e.CallFinished() as result if stage_of(result) == "ok":
                self._started.discard(result.call_id)
            case e.CallFinished() as result:
                outcome = stage_of(result)
                ran_command = result.call_id in self._started and result.tool.startswith(("execute_", "check_job"))
                gist = result.output.rpartition("\n")[2] if ran_command else result.output.partition("\n")[0]
                self.line(f"  {result.tool} {OUTCOME_WORDS.get(outcome, outcome)}: {one_line(gist, 200)}")
            case e.Event() as event if notice := notice_for(event):
                self.line(who + notice.text)
        if isinstance(update, e.Record) and (receipt := self._receipts.add(update)):
            self.line(receipt)

    def catch_up(self, records: list[e.Record]) -> None:
        """With what came before this run, which is part of the receipt of a turn that it carries on."""
        self._receipts = Receipts()
        for record in branch(records):
            self._receipts.add(record)

    def _progress(self, progress: Progress) -> None:
        text = f"{progress.label} {progress_bar(progress.done_bytes, progress.total_bytes)}".strip()
        step = progress.label, progress.done_bytes * 10 // max(progress.total_bytes, 1)
        if self._live:
            self._status(text)
        elif text and step != self._last_step:
            self.line(text)
        self._last_step = step
