"""Talking to a small model that has no native tool calls.

It first says what the user needs, and is then shown the files that bear on that. Each later reply is one call in bare
JSON, held to a grammar. It changes a file by naming it in one reply and writing it out in the next.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from wakeline.core.live import ReplyGrew
from wakeline.core.values import Json
from wakeline.engine.agents import Agent
from wakeline.engine.call_styles.guidance import call_grammar, edit_progress, guided_edits, needs
from wakeline.engine.call_styles.guidance.relevant_files import show_relevant_files
from wakeline.engine.call_styles.guidance.renamed_uses import show_next_use
from wakeline.engine.call_styles.guidance.turn_history import announced_file
from wakeline.engine.call_styles.style import ParsedReply, StreamFilter
from wakeline.engine.call_styles.text import TextCalls
from wakeline.engine.call_styles.text_parser import ANSWER_TOOL, read_bare_reply, words_so_far
from wakeline.engine.call_styles.text_writer import signature
from wakeline.engine.runtime import Runtime
from wakeline.providers.protocol import Completion
from wakeline.tools.builtin.edit_file import EDIT_FILE
from wakeline.tools.builtin.write_file import WRITE_FILE
from wakeline.tools.tool import Tool

# The model gives these tools only the file's name, and is asked for the contents afterwards.
_SIGNATURES = {
    EDIT_FILE.name: "edit_file(file_path): Change a file: to fix, add, remove or rename something in it",
    WRITE_FILE.name: "write_file(file_path): Create a new file",
}


class GuidedCalls(TextCalls):
    def describe_place(self, place: str) -> str:
        # Told of its folder, the model makes up absolute paths.
        return re.sub(r"(?m)^Folder: .*\n", "", place)

    def describe_tools(self, tools: Sequence[Tool[Any]], agent: Agent) -> str:
        if not tools:
            return ""
        lines = ['To call a tool, reply with {"name": …, "arguments": {…}}. The tools:']
        lines += [_SIGNATURES.get(tool.name) or signature(tool, brief=True) for tool in tools]
        lines += [f"{ANSWER_TOOL}(answer): Answer a question, or say what you did", "", needs.describe_needs()]
        return "\n".join(lines)

    async def prepare_request(self, runtime: Runtime) -> None:
        if needs.awaits_need(runtime):
            return
        await show_relevant_files(runtime)
        await show_next_use(runtime)
        await guided_edits.ask_for_announced_file(runtime)

    def shortfall(self, runtime: Runtime) -> str:
        may_edit = any(tool in runtime.tools for tool in guided_edits.FILE_TOOLS) and not runtime.state.planning
        return edit_progress.shortfall(runtime.state) if may_edit else ""

    def is_out_of_tries(self, runtime: Runtime) -> bool:
        return edit_progress.is_out_of_tries(runtime.state)

    def request_options(self, runtime: Runtime) -> Json:
        return call_grammar.grammar_options(runtime)

    def stream_filter(self) -> StreamFilter:
        return _AnswerFilter()

    def parse_reply(self, runtime: Runtime, completion: Completion) -> ParsedReply:
        text, calls = completion.text, completion.calls
        need = None if calls else needs.read_need(text)
        if need and needs.awaits_need(runtime):
            return ParsedReply("", [], need=need)
        if need:  # Said again, it is no reply at all. A file that was asked for is asked for once more.
            text, name = "", announced_file(runtime.state)
        else:
            if not calls:
                text, calls = read_bare_reply(text, runtime.tools)
            name = guided_edits.file_named_by(runtime, calls)
        if not name:
            return ParsedReply(text, calls)
        return ParsedReply(f"I will write {name}.", [], announces=name)


class _AnswerFilter:
    """Lets through the words of an answer, without the JSON around them, and nothing of any other call."""

    def __init__(self) -> None:
        self._reply = ""

    def __call__(self, piece: ReplyGrew) -> ReplyGrew | None:
        if piece.replaces:
            self._reply = ""
        shown_characters = len(words_so_far(self._reply))
        self._reply += piece.text
        new_words = words_so_far(self._reply)[shown_characters:]
        return replace(piece, text=new_words) if new_words or piece.reasoning else None
