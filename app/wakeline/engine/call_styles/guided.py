"""Talking to a small model that has no native tool calls.

Each reply is one call in bare JSON, held to a grammar. The model is shown the files that it needs, and changes a file
by naming it in one reply and writing it out in the next.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from wakeline.core.live import ReplyGrew
from wakeline.core.values import Json
from wakeline.engine.agents import Agent
from wakeline.engine.call_styles.guidance import call_grammar, guided_edits
from wakeline.engine.call_styles.guidance.relevant_files import show_relevant_files
from wakeline.engine.call_styles.style import ParsedReply, StreamFilter
from wakeline.engine.call_styles.text import TextCalls
from wakeline.engine.call_styles.text_parser import ANSWER_TOOL, read_bare_reply, words_so_far
from wakeline.engine.call_styles.text_writer import signature
from wakeline.engine.runtime import Runtime
from wakeline.providers.protocol import Completion, RawCall
from wakeline.tools.builtin.edit_file import EDIT_FILE
from wakeline.tools.builtin.execute_command import EXECUTE_COMMAND
from wakeline.tools.builtin.read_file import READ_FILE
from wakeline.tools.builtin.write_file import WRITE_FILE
from wakeline.tools.tool import Tool

# The model gives these tools only the file's name, and is asked for the contents afterwards.
_SIGNATURES = {
    EDIT_FILE.name: "edit_file(file_path): Change a file: to fix, add, remove or rename something in it",
    WRITE_FILE.name: "write_file(file_path): Create a new file",
}
# There is no example of an answer, since the model would copy it.
_EXAMPLE_CALLS = {
    "Make the title in page.html bold.": {"name": EDIT_FILE.name, "arguments": {"file_path": "page.html"}},
    "Start the build with make.": {"name": EXECUTE_COMMAND.name, "arguments": {"command": "make"}},
}


class GuidedCalls(TextCalls):
    def describe_place(self, place: str) -> str:
        # Told of its folder, the model makes up absolute paths.
        return re.sub(r"(?m)^Folder: .*\n", "", place)

    def describe_tools(self, tools: Sequence[Tool[Any]], agent: Agent) -> str:
        if not tools:
            return ""
        lines = ["Each reply of yours is one tool call, as JSON. The tools:"]
        lines += [_SIGNATURES.get(tool.name) or signature(tool, brief=True) for tool in tools]
        lines += [f"{ANSWER_TOOL}(answer): Answer a question, or say what you did", "", "Examples:"]
        lines += [f"User: {request}\nYou: {json.dumps(call)}" for request, call in _EXAMPLE_CALLS.items()]
        return "\n".join(lines)

    async def prepare_request(self, runtime: Runtime) -> None:
        await show_relevant_files(runtime)
        await guided_edits.ask_for_announced_file(runtime)

    def request_options(self, runtime: Runtime) -> Json:
        return call_grammar.grammar_options(runtime)

    def stream_filter(self) -> StreamFilter:
        return _AnswerFilter()

    def parse_reply(self, runtime: Runtime, completion: Completion) -> ParsedReply:
        text, calls = completion.text, completion.calls
        if not calls:
            text, calls = read_bare_reply(text, runtime.tools)
        name = guided_edits.file_named_by(runtime, calls)
        if not name:
            return ParsedReply(text, calls)
        if guided_edits.must_read_first(runtime, name):
            return ParsedReply(text, [RawCall(None, READ_FILE.name, json.dumps({"file_path": name}))])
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
