"""What a scripted model says, and what it was asked."""

import json
import threading
from dataclasses import dataclass, field, replace


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)  # (name, arguments); arguments that are a str are sent as they are
    reasoning: str = ""
    signature: str = ""  # over the reasoning or the first call; the server then insists on getting it back
    finish: str | None = None
    deltas: list | None = None  # OpenAI deltas, sent in place of text and calls
    status: int = 200
    error: str | dict = "scripted failure"  # its message, or the whole body
    headers: dict = field(default_factory=dict)
    breaks: str | None = None  # after the content: "error" in the stream, or "close" with no finish reason
    hold: threading.Event | None = None  # the stream waits for this before it finishes
    tokens: tuple | None = (100, 20)  # None: no usage is reported
    cached: int = 0
    piece: int = 7  # characters in a chunk
    delay_s: float = 0

    def error_body(self, wire):
        return wire.error(self.error) if isinstance(self.error, str) else self.error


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
    def messages(self):
        return self.body["messages"]

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def purpose(self):
        signs = {"summary": b"You summarise part", "review": b"You review a coding", "subagent": b"You are a sub-agent"}
        return next((name for name, sign in signs.items() if sign in self.raw), "turn")

    @property
    def results(self):
        """The tool results, in any of the formats."""
        found = []
        for message in self.body.get("messages", []):
            if message["role"] == "tool":
                found.append(message["content"])
            elif isinstance(message["content"], list):
                found += [block["content"] for block in message["content"] if block["type"] == "tool_result"]
        for content in self.body.get("contents", []):
            answers = (part.get("function_response") or part.get("functionResponse") for part in content["parts"])
            found += [answer["response"]["content"] for answer in answers if answer]
        found += [item["output"] for item in self.body.get("input", []) if item.get("type") == "function_call_output"]
        return [each if isinstance(each, str) else "".join(part["text"] for part in each) for each in found]
