"""What a scripted model says, and what it was asked."""

import json
import threading
from dataclasses import dataclass, field, replace

from support.formats import format_at
from support.formats.common import Call, Text, Thought


@dataclass
class Reply:
    """A model's reply: its reasoning, its text and its calls, in that order, and then any further `parts`."""

    text: str = ""
    calls: list = field(default_factory=list)  # (name, arguments); arguments that are a str are sent as they are
    reasoning: str = ""
    signature: str = ""  # over the reasoning or the first call; the server then insists on getting it back
    parts: list = field(default_factory=list)  # see `in_order`
    # "stop", "length", "refusal" and "content_filter" are put in each format's words. "blocked" is Gemini's refusal of
    # the prompt. Anything else, such as "MALFORMED_FUNCTION_CALL", is sent as it is.
    finish: str | None = None
    refusal: str = "I cannot help with that."  # the explanation that goes with such a finish
    deltas: list | None = None  # OpenAI deltas, sent in place of text and calls
    status: int = 200
    error: str | dict | None = None  # its message, or the whole body or event
    headers: dict = field(default_factory=dict)
    # After the content: "error" in the stream, "failed" for Responses' `response.failed`, or "close" with no finish.
    breaks: str | None = None
    repeats_output: bool = True  # whether Responses' last event lists the items again
    hold: threading.Event | None = None  # the stream waits for this before it finishes
    stays_open: bool = False  # whether the stream goes on after its last event, until the client hangs up
    tokens: tuple | None = (100, 20)  # None: no usage is reported
    cached: int = 0
    piece: int = 7  # characters in a chunk
    delay_s: float = 0

    @property
    def sequence(self):
        """Every `Thought`, `Text` and `Call`, in the order in which they are sent."""
        sequence = []
        if self.reasoning or self.signature:
            sequence.append(Thought(self.reasoning, self.signature))
        if self.text:
            sequence.append(Text(self.text))
        return [*sequence, *(Call(name, arguments) for name, arguments in self.calls), *self.parts]

    @property
    def has_calls(self):
        return any(isinstance(part, Call) for part in self.sequence)

    def with_reasoning_hidden(self):
        """Give this reply with only the signatures of its reasoning."""
        parts = [replace(part, text="") if isinstance(part, Thought) else part for part in self.parts]
        return replace(self, reasoning="", parts=parts)

    def error_body(self, wire):
        return self.error if isinstance(self.error, dict | list) else wire.error(self.error or "scripted failure")

    def error_event(self, from_message):
        return self.error if isinstance(self.error, dict) else from_message(self.error or "Overloaded")


def think(text, signature=""):
    return Reply(reasoning=text, signature=signature)


def in_order(*replies, **options):
    """One reply of several parts, such as `in_order(think("Hm.", "c2ln"), "Looking.", call("list_files"))`."""
    replies = [Reply(reply) if isinstance(reply, str) else reply for reply in replies]
    return Reply(parts=[part for reply in replies for part in reply.sequence], **options)


def say(text, **options):
    return Reply(text, **options)


def call(name, /, **arguments):
    return Reply(calls=[(name, arguments)])


def run(command, **arguments):
    return call("execute_command", command=command, **arguments)


def together(*replies, **options):
    return Reply(calls=[each for reply in replies for each in reply.calls], **options)


def refuse(status, error="scripted failure", **headers):
    return Reply(status=status, error=error, headers={name.replace("_", "-"): text for name, text in headers.items()})


def verdict(*findings):
    return Reply(json.dumps({"complete": not findings, "findings": [{"text": text} for text in findings]}))


def by_purpose(**scripts):
    """A script for each `Request.purpose`: replies, or functions that give one. The last of each is repeated."""
    scripts = {name: list(each) if isinstance(each, list) else [each] for name, each in scripts.items()}

    def reply(request):
        script = scripts[request.purpose]
        given = script.pop(0) if len(script) > 1 else script[0]
        given = given(request) if callable(given) else given
        return Reply(given) if isinstance(given, str) else given

    return reply


def within(window, script, *, tells=True):
    """Refuses any request over the window, and counts the tokens of the others, at four bytes each."""

    def reply(request):
        if (tokens := len(request.raw) // 4) > window:
            size = f"This model's maximum context length is {window} tokens." if tells else "The prompt is too long."
            request.refused = True
            return refuse(400, size)
        return replace(script(request), tokens=(tokens, 20))

    return reply


@dataclass
class Request:
    path: str
    headers: dict
    raw: bytes
    arrived: float
    refused: bool = False

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def wire(self):
        """The module of `support.formats` that the request was sent to."""
        return format_at(self.path)

    @property
    def model(self):
        """The model that the body names. Some formats name it in the path instead."""
        return self.body.get("model", "m")

    @property
    def messages(self):
        """The conversation as the format has it: its messages, input items or contents."""
        return self.wire.messages(self.body)

    @property
    def system(self):
        """The text of the system prompt."""
        return self.wire.system(self.body)

    @property
    def tools(self):
        """The names of the tools on offer."""
        return self.wire.tools(self.body)

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def purpose(self):
        signs = {"summary": b"You summarise part", "review": b"You review a coding", "subagent": b"You are a sub-agent"}
        return next((name for name, sign in signs.items() if sign in self.raw), "turn")

    @property
    def results(self):
        """The text of each tool result."""
        return self.wire.results(self.body)
