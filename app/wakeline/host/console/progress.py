"""A turn's progress on standard error."""

import shutil
import sys
from contextlib import suppress
from typing import Literal

from wakeline.core import events as e
from wakeline.core.findings import REVIEW_THREAD
from wakeline.core.flow_state import is_flow_thread
from wakeline.core.live import Live, OutputGrew, Progress, ReplyGrew, Update
from wakeline.core.state import State
from wakeline.core.text import for_terminal, one_line, progress_bar, revealed, to_json
from wakeline.core.timeline import branch
from wakeline.core.values import Visit
from wakeline.host.announcements import Announcement
from wakeline.host.display.flow_text import flow_cards, flow_message, flow_status, visit_label, wait_line
from wakeline.host.display.items import OUTCOME_WORDS, ends_with_status, stage_of
from wakeline.host.display.notices import compaction_line, notice_for
from wakeline.host.display.receipts import Receipts

Verbosity = Literal["none", "default", "full"]

_ERASE_LINE = "\r\x1b[K"
_MOST_STREAMED_CHARACTERS = 500


class ProgressLog:
    """Lines for what happened and, on a terminal, one more for what is happening."""

    def __init__(self, verbosity: Verbosity = "default") -> None:
        self._verbosity = verbosity
        self._warnings: set[str] = set()
        self._last_line = ""
        self._on_terminal = sys.stderr.isatty()
        self._status_shown = False
        self._streamed = ""
        self._last_step: tuple[str, int] | None = None  # the latest progress: its label, and tenths done
        self._started_calls: set[str] = set()
        self._receipts = Receipts()
        self.outcome_follows = False  # Standard output will have a review's or a compaction's outcome.

    def _write(self, text: str) -> None:
        if self._status_shown:
            text = _ERASE_LINE + text
        with suppress(OSError):  # That nobody reads the progress is no reason to stop the work.
            sys.stderr.write(text)
            sys.stderr.flush()
        self._status_shown = False

    def line(self, text: str) -> None:
        self._last_line = text
        self._write(for_terminal(text) + "\n")

    def has_just_shown(self, text: str) -> bool:
        return self._on_terminal and text == self._last_line

    def clear(self) -> None:
        self._write("")

    def _show_status(self, text: str) -> None:
        """Show the end of the text on the last line, until anything else is written."""
        if not self._on_terminal:
            return
        status = for_terminal(" ".join(text.split()))
        width = shutil.get_terminal_size().columns - 1
        if not status.isascii():
            width //= 2  # Wide characters take two cells.
        self._write(status[-width:])
        self._status_shown = True

    def _show_streamed(self, text: str) -> None:
        self._streamed = (self._streamed + text)[-_MOST_STREAMED_CHARACTERS:]
        self._show_status(self._streamed)

    def notice(self, announcement: Announcement) -> None:
        """Show an announcement. A script that goes on to a second session is not given the same warning twice."""
        if announcement.text not in self._warnings:
            self.line(announcement.text)
        if announcement.level == "warning":
            self._warnings.add(announcement.text)

    def catch_up(self, records: list[e.Record]) -> None:
        """Take in what came before this run, which is part of the receipt of a turn that it carries on."""
        self._receipts = Receipts()
        for record in branch(records):
            self._receipts.add(record)

    def show(self, update: Update, state: State) -> None:
        if isinstance(update, e.Record):
            self._show_record(update, state)
        elif self._verbosity != "none":
            self._show_live(update)

    def _show_live(self, update: Live) -> None:
        match update:
            case ReplyGrew(text=text, reasoning=reasoning):
                self._show_streamed(reasoning + text)
            case OutputGrew(call_id=call_id, text=text) if is_flow_thread(call_id):
                self._show_streamed(text)
            case OutputGrew(text=text):
                self._write(for_terminal(text))
            case Progress():
                self._show_progress(update)

    def _show_progress(self, progress: Progress) -> None:
        text = f"{progress.label} {progress_bar(progress.done_bytes, progress.total_bytes)}".strip()
        tenths_done = progress.done_bytes * 10 // max(progress.total_bytes, 1)
        step = (progress.label, tenths_done)
        if self._on_terminal:
            self._show_status(text)
        elif text and step != self._last_step:
            self.line(text)
        self._last_step = step

    def _show_record(self, record: e.Record, state: State) -> None:
        event = record.event
        if message := flow_message(event):
            self.line(message.text if message.level == "info" else f"{message.level.capitalize()}: {message.text}")
        elif self._verbosity != "none":
            for line in self._flow_lines(event):
                self.line(line)
            self._show_event(event, record.thread, state)
            if receipt := self._receipts.add(record):
                self.line(receipt)
        elif isinstance(event, e.TurnEnded) and event.error and not record.thread:
            self.line(event.error)

    def _flow_lines(self, event: e.Event) -> list[str]:
        match event:
            case e.NodeStarted(place=place) if place.kind != "call":
                return [f"• {place.label}: {one_line(event.task)}"]
            case e.NodeWaited(until=until) if until:
                return [wait_line(event)]
            case e.EventEmitted():
                status = flow_status(event)
                if status and status.text:
                    return [f"[{status.text}]"]
                return [f"• The flow says: {card.tool} {one_line(card.text, 200)}" for card in flow_cards(event)]
            case e.NodesPassed() if self._verbosity == "full":
                return [_visit_line(visit) for visit in event.visits]
            case e.NodeFinished(place=place) if self._verbosity == "full":
                return [f"  {place.node} {place.label} ← {to_json(event.result)}"]
            case e.NodeFinished(result={"content": str(text)}) if text.strip():
                return [f"  {one_line(text, 200)}"]
        return []

    def _show_event(self, event: e.Event, thread: str, state: State) -> None:
        subagent = state.subagent(thread)
        prefix = f"{subagent.started.label}: " if subagent else ""
        if thread == REVIEW_THREAD:
            prefix = "Reviewer: "
        match event:
            case e.ReviewFinished() | e.ConversationCompacted() if self.outcome_follows:
                pass
            case e.ConversationCompacted():
                self.line(prefix + compaction_line(event))
            case e.MessageSent() | e.ModelRequested() if not thread:
                self._streamed = ""
                self._show_status("Waiting for the model…")
            case e.ModelRequested() if subagent and subagent.is_node:
                self._streamed = ""
            case e.TurnEnded() if is_flow_thread(thread):  # The run's own ending says it.
                pass
            case e.ModelReplied() if not thread:
                if event.calls and not event.final and event.text.strip():
                    self.line(event.text.strip())
            case e.CommandTyped(check=True):
                self.line("The review's check:")
            case e.CallStarted():
                self._started_calls.add(event.call_id)
                self.line(revealed(f"• {prefix}{event.summary}", inline=True))
            case e.CallFinished():
                self._show_result(event)
            case _ if notice := notice_for(event):
                self.line(prefix + notice.text)

    def _show_result(self, result: e.CallFinished) -> None:
        stage = stage_of(result)
        if stage == "ok":
            self._started_calls.discard(result.call_id)
            return
        ran_command = result.call_id in self._started_calls and ends_with_status(result.tool)
        lines = result.output.split("\n")
        reason = lines[-1] if ran_command else lines[0]
        self.line(f"  {result.tool} {OUTCOME_WORDS.get(stage, stage)}: {one_line(reason, 200)}")


def _visit_line(visit: Visit) -> str:
    line = f"  {visit.node} {visit_label(visit)}"
    return f"{line} → {one_line(to_json(visit.gave), 300)}" if visit.gave else line
