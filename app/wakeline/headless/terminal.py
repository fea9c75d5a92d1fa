"""Asking on the terminal, when there is one."""

import asyncio
import json
import os
import termios

from wakeline.core import events as e
from wakeline.core.commands import Answer, Approve, Deny, EditArguments, Offer, Reply, choice_lines, chosen, reply_to
from wakeline.core.errors import UsageError
from wakeline.core.text import for_terminal, to_json


class Terminal:
    """Its own handle on the terminal, since the standard streams may be carrying the prompt and the answer."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._typed = b""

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

    def _open_question(self, text: str) -> None:
        termios.tcflush(self._descriptor, termios.TCIFLUSH)  # what was typed before it appeared is no answer to it
        self._typed = b""
        self._say(f"\n{text}\n")

    async def _line(self, prompt: str) -> str | None:
        """None at Ctrl+D."""
        self._say(prompt)
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        while b"\n" not in self._typed:
            loop.add_reader(self._descriptor, ready.set)
            try:
                await ready.wait()
            finally:
                loop.remove_reader(self._descriptor)
                ready.clear()
            if not (data := os.read(self._descriptor, 65536)):
                return None
            self._typed += data
        line, _, self._typed = self._typed.partition(b"\n")
        return line.decode(errors="replace").strip()

    async def confirm(self, offer: Offer) -> bool:
        self._open_question(f"{offer.title}\n{offer.detail}")
        return (await self._line(f"{offer.yes}? [y/N] ") or "").lower() in ("y", "yes")

    async def answer(self, asked: e.ApprovalRequested | e.QuestionAsked) -> Answer | None:
        """None to quit, which leaves it pending."""
        if isinstance(asked, e.ApprovalRequested):
            return await self._approval(asked)
        self._open_question("\n".join([asked.question, *choice_lines(asked)]))
        while (line := await self._line("Your answer (Ctrl+D to quit): ")) is not None:
            try:
                if line:
                    return Reply(asked.call_id, chosen(asked, reply_to(asked, line).text))
            except UsageError as error:
                self._say(f"{error}\n")
        return None

    async def _approval(self, asked: e.ApprovalRequested) -> Answer | None:
        always = ", ".join(grant.subject for grant in asked.always)
        lines = [asked.summary, "" if asked.preview in asked.summary else asked.preview, asked.reason]
        lines.append(always and f"Always allow {always}: in this [s]ession, in this [w]orkspace")
        self._open_question("\n".join(filter(None, lines)))
        while (line := await self._line("[y]es, [n]o (a reason may follow), [a]ll, [e]dit, [q]uit: ")) is not None:
            word, _, rest = line.partition(" ")
            match word.lower().rstrip(",:."):
                case "y" | "yes" if not rest:
                    return Approve(asked.call_id)
                case "a" | "all" if not rest:
                    return Approve(asked.call_id, "all")
                case "s" | "session" if always and not rest:
                    return Approve(asked.call_id, "session")
                case "w" | "workspace" if always and not rest:
                    return Approve(asked.call_id, "workspace")
                case "n" | "no":
                    return Deny(asked.call_id, rest)
                case "e" | "edit" if edited := await self._edited(asked):
                    return edited
                case "q" | "quit":
                    break
        return None

    async def _edited(self, asked: e.ApprovalRequested) -> EditArguments | None:
        if asked.effect == "plan":
            self._say("Type the plan, a step on each line, and end with an empty line.\n")
            steps = []
            while line := await self._line("- "):
                steps.append(line)
            return EditArguments(asked.call_id, {"todos": steps}) if steps else None
        self._say(f"{to_json(asked.arguments)}\n")
        try:
            arguments = json.loads(await self._line("New arguments, as JSON on one line: ") or "")
        except (ValueError, RecursionError) as error:
            self._say(f"That is not JSON ({error}), so nothing was changed.\n")
            return None
        if not isinstance(arguments, dict):
            self._say("That is not a JSON object, so nothing was changed.\n")
            return None
        return EditArguments(asked.call_id, arguments)


def _in_background(stream: int) -> bool:
    """Where reading the terminal would stop the process."""
    try:
        return os.tcgetpgrp(stream) != os.getpgrp()
    except OSError:  # not our controlling terminal, so job control does not apply
        return False
