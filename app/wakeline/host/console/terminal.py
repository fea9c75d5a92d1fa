"""Asking on the terminal, when there is one."""

import asyncio
import math
import os
import termios

from wakeline.config.formats.json_files import parse_json
from wakeline.core import events as e
from wakeline.core.answers import (
    AcceptPlan,
    Answer,
    Approve,
    Deny,
    EditArguments,
    Reply,
    choice_lines,
    match_choice,
    reply_to,
)
from wakeline.core.confirmation import Offer
from wakeline.core.errors import UsageError
from wakeline.core.plans import Plan, check_plan, read_checklist, read_plan
from wakeline.core.text import count, for_terminal, revealed, to_json
from wakeline.host.display.approval_text import describe_approval, reveal_approval

_APPROVAL_PROMPT = "[y]es, [n]o (a reason may follow), [a]ll, [e]dit, [q]uit: "
_PLAN_PROMPT = "[y]es, [s] and allow edits, [l] and leave plan mode, [n]o (a reason may follow), [e]dit, [q]uit: "
_SCROLL_UP = "[There is more: scroll up for {} above the screen.]"
_TOO_SMALL = "The terminal is too small to show this. Enlarge it, then answer again.\n"
_FEWEST_ROWS_IN_VIEW = 3
_READ_BYTES = 65536


class Terminal:
    """This opens the terminal itself, since the standard streams may be carrying the prompt and the answer."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._typed = b""
        self._question_text = ""
        self._was_readable = True  # Enough of it was in view to be agreed to.

    @classmethod
    def find(cls) -> "Terminal | None":
        for stream in (0, 2):
            try:
                if os.isatty(stream) and not _in_background(stream):
                    return cls(os.open(os.ttyname(stream), os.O_RDWR | os.O_NOCTTY))
            except OSError:
                continue
        return None

    def close(self) -> None:
        os.close(self._descriptor)

    def _say(self, text: str) -> None:
        with os.fdopen(self._descriptor, "w", encoding="utf-8", closefd=False) as screen:
            screen.write(for_terminal(text))

    def _open_question(self, text: str, prompt: str) -> None:
        """Show the text, with a hint if it and the prompt that will follow are more than the screen holds."""
        termios.tcflush(self._descriptor, termios.TCIFLUSH)  # What was typed before it appeared is no answer.
        self._typed = b""
        self._question_text = text
        size = os.get_terminal_size(self._descriptor)
        columns = size.columns or 80
        free_rows = (size.lines or 24) - _rows(prompt, columns)
        text_rows = _rows(text, columns)
        hint = ""
        if text_rows > free_rows:
            free_rows -= _rows(_SCROLL_UP.format(count(text_rows, "line")), columns)
            hidden_rows = text_rows - max(free_rows, 0)
            hint = _SCROLL_UP.format(count(hidden_rows, "line")) + "\n"
        self._was_readable = free_rows >= min(text_rows, _FEWEST_ROWS_IN_VIEW)
        self._say(f"\n{text}\n{hint}")

    def _may_agree(self, prompt: str) -> bool:
        """Refuse a yes to what could not be read, and show it again, as the terminal may have grown."""
        if self._was_readable:
            return True
        self._open_question(self._question_text, prompt)
        if not self._was_readable:
            self._say(_TOO_SMALL)
        return False

    async def _read_line(self, prompt: str) -> str | None:
        """Return the line that the user types, or None at Ctrl+D."""
        self._say(prompt)
        loop = asyncio.get_running_loop()
        ready = asyncio.Event()
        while b"\n" not in self._typed:
            loop.add_reader(self._descriptor, ready.set)
            try:
                await ready.wait()
            finally:
                loop.remove_reader(self._descriptor)
                ready.clear()
            data = os.read(self._descriptor, _READ_BYTES)
            if not data:
                return None
            self._typed += data
        line, _, self._typed = self._typed.partition(b"\n")
        return line.decode(errors="replace").strip()

    async def confirm(self, offer: Offer) -> bool:
        prompt = f"{offer.yes}? [y/N] "
        self._open_question(f"{revealed(offer.title, inline=True)}\n{revealed(offer.detail)}", prompt)
        while (await self._read_line(prompt) or "").lower() in ("y", "yes"):
            if self._may_agree(prompt):
                return True
        return False

    async def answer(self, asked: e.ApprovalRequested | e.QuestionAsked) -> Answer | None:
        """Return the user's answer, or None if they quit, which leaves it pending."""
        if isinstance(asked, e.ApprovalRequested):
            return await (self._plan(asked) if asked.effect == "plan" else self._approval(asked))
        return await self.question(asked)

    async def question(self, asked: e.QuestionAsked, *, approves: bool = False) -> Reply | None:
        """Ask a question. `approves` is for a gateway's approval, which comes as a question with yes and no."""
        prompt = "Your answer (Ctrl+D to quit): "
        self._open_question("\n".join([asked.question, *choice_lines(asked)]), prompt)
        while (line := await self._read_line(prompt)) is not None:
            if not line:
                continue
            try:
                text = match_choice(asked, reply_to(asked, line).text)
            except UsageError as error:
                self._say(f"{error}\n")
                continue
            is_yes = approves and text.lower() in ("y", "yes")
            if text and (not is_yes or self._may_agree(prompt)):
                return Reply(asked.call_id, text)
        return None

    async def _approval(self, asked: e.ApprovalRequested) -> Answer | None:
        text = describe_approval(asked)
        always = ", ".join(grant.subject for grant in reveal_approval(asked).always)
        if always:
            text += f"\nAlways allow {always}: in this [s]ession, in this [w]orkspace"
        self._open_question(text, _APPROVAL_PROMPT)
        while (line := await self._read_line(_APPROVAL_PROMPT)) is not None:
            word, _, rest = line.partition(" ")
            approval = None
            match word.lower().rstrip(",:."):
                case "y" | "yes" if not rest:
                    approval = Approve(asked.call_id)
                case "a" | "all" if not rest:
                    approval = Approve(asked.call_id, "all")
                case "s" | "session" if always and not rest:
                    approval = Approve(asked.call_id, "session")
                case "w" | "workspace" if always and not rest:
                    approval = Approve(asked.call_id, "workspace")
                case "n" | "no":
                    return Deny(asked.call_id, rest)
                case "e" | "edit" if edited := await self._ask_for_edit(asked):
                    return edited
                case "q" | "quit":
                    break
            if approval and self._may_agree(_APPROVAL_PROMPT):
                return approval
        return None

    async def _plan(self, asked: e.ApprovalRequested) -> Answer | None:
        self._open_question(describe_approval(asked), _PLAN_PROMPT)
        while (line := await self._read_line(_PLAN_PROMPT)) is not None:
            word, _, rest = line.partition(" ")
            match word.lower().rstrip(",:."):
                case "y" | "yes" | "s" | "l" as key if not rest and self._may_agree(_PLAN_PROMPT):
                    return AcceptPlan(asked.call_id, allow_edits=key == "s", leave_plan_mode=key == "l")
                case "n" | "no":
                    return Deny(asked.call_id, rest)
                case "e" | "edit" if edited := await self._ask_for_steps(read_plan(asked.preview)):
                    return AcceptPlan(asked.call_id, edited=edited.markdown)
                case "q" | "quit":
                    break
        return None

    async def _ask_for_steps(self, plan: Plan) -> Plan | None:
        """Return the plan with the steps that the user types in place of its own."""
        self._say("Type the plan, a step on each line, and end with an empty line.\n")
        lines = []
        while line := await self._read_line("- "):
            lines.append(line)
        edited = Plan(read_checklist("\n".join(lines)), plan.design)
        try:
            check_plan(edited)
        except UsageError as error:
            self._say(f"{error} Nothing was changed.\n")
            return None
        return edited

    async def _ask_for_edit(self, asked: e.ApprovalRequested) -> EditArguments | None:
        self._say(f"{to_json(asked.arguments)}\n")
        typed = await self._read_line("New arguments, as JSON on one line: ") or ""
        try:
            arguments = parse_json(typed.encode(), "That")
        except UsageError as error:
            self._say(f"{error} Nothing was changed.\n")
            return None
        if not isinstance(arguments, dict):
            self._say("That is not a JSON object, so nothing was changed.\n")
            return None
        return EditArguments(asked.call_id, arguments)


def _rows(text: str, columns: int) -> int:
    from rich.cells import cell_len  # A script that is asked nothing is spared the import.

    lines = for_terminal(text).expandtabs().split("\n")
    return sum(max(math.ceil(cell_len(line) / columns), 1) for line in lines)


def _in_background(stream: int) -> bool:
    """Tell whether this is a background job, which reading the terminal would stop."""
    try:
        return os.tcgetpgrp(stream) != os.getpgrp()
    except OSError:  # It is not our controlling terminal, so job control does not apply
        return False
