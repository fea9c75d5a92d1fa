"""The agents. One loop serves them all: each is only a prompt, a set of tools and a way to read a reply."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from textwrap import dedent

from wakeline.core.memory import BLOCKS
from wakeline.core.values import Json
from wakeline.tools.builtin.execute_python import EXECUTE_PYTHON
from wakeline.tools.builtin.update_memory import UPDATE_MEMORY

# A fence's own length and indentation close it, so a block that only quotes one is passed over whole.
FENCED_BLOCK = re.compile(
    r"^([ \t]*)(`{3,})[ \t]*(?P<language>\w*)[^\n`]*\n(?P<body>.*?)^\1\2[ \t]*$", re.DOTALL | re.MULTILINE
)
_PYTHON_LANGUAGES = ("python", "py", "python3")
_BARE_CALL = re.compile(r"(?:\w+_files?|execute_command)\([\"'].*\)", re.DOTALL)
_FINAL_MARK = re.compile(r"(?:^[ \t]*\**FINAL|(?:\A|(?<=```\n))\s*\**Final)\**:\**\s*", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Interpretation:
    """What a reply that makes no tool call is taken to mean."""

    text: str
    calls: list[tuple[str, Json]] = field(default_factory=list)  # Each is a tool's name and its arguments.
    final: bool = False  # `text` is the answer, to be given once the calls are done.


@dataclass(frozen=True, slots=True)
class Agent:
    name: str
    summary: str
    guide: str = ""  # This follows the system prompt.
    brief_guide: str = ""  # A model with a small window gets this guide instead.
    own_tools: tuple[str, ...] = ()  # The opt-in tools that it may call.
    acts_in_code: bool = False  # It calls tools as functions, from Python cells.
    read: Callable[[str], Interpretation] = Interpretation  # This interprets a reply that makes no tool call.
    brief_cue: str = ""  # For a model with a small window, this follows each request.
    bare: bool = False  # Its guide is the whole system prompt.


def _read_code(text: str) -> Interpretation:
    """Take the Python blocks before FINAL: as one call. Those after it are only quoted.

    If there is code to run then the answer is dropped, since it has not seen the result.
    """
    if _BARE_CALL.fullmatch(text.strip()):  # A small model forgets the fence.
        return Interpretation(text, [(EXECUTE_PYTHON.name, {"code": text.strip()})])

    # The blocks are blanked out at their own length, so that a mark inside one does not count.
    mark = _FINAL_MARK.search(FENCED_BLOCK.sub(lambda block: "`" * len(block[0]), text))
    working = text[: mark.start()] if mark else text
    answer = text[mark.end() :] if mark else ""
    blocks = [
        dedent(block["body"])
        for block in FENCED_BLOCK.finditer(text)
        if block["language"].lower() in _PYTHON_LANGUAGES and block.start() < len(working)
    ]
    code = "\n".join(blocks).strip("\n")
    if not code.strip():
        return Interpretation(working + answer)
    return Interpretation(working.rstrip(), [(EXECUTE_PYTHON.name, {"code": code})])


def _read_memory_envelope(text: str) -> Interpretation:
    """Unpack an answer that comes as {"content": …, BLOCK: {"added": […], "removed": […]}}."""
    fenced = FENCED_BLOCK.fullmatch(text.strip())
    try:
        envelope = json.loads(fenced["body"] if fenced else text)
    except (ValueError, RecursionError):
        return Interpretation(text)
    has_answer = isinstance(envelope, dict) and isinstance(envelope.get("content"), str)
    if not has_answer or not envelope.keys() <= {"content", *BLOCKS}:
        return Interpretation(text)
    calls = []
    for block in BLOCKS:
        change = envelope.get(block)
        if isinstance(change, dict) and any(change.values()):
            calls.append((UPDATE_MEMORY.name, change | {"block": block}))
    return Interpretation(envelope["content"], calls, final=True)


_CODEACT = """\
# Acting by Python
You act by running Python: call execute_python, or write one ```python block and end your reply there. You then get \
what it printed. It runs in the workspace, with the project's own packages, and its variables last from step to step.
Change files and run commands with the functions below, so that the user sees each change. Each returns text and \
raises ToolError if it fails or is refused. A module that you have imported does not follow your edits, so run tests \
with execute_command.
{functions}
Every ```python block is run. So start your answer with FINAL: when the task is done, and nothing in it will be."""

_BRIEF_CODEACT = """\
You act by writing Python, which is run for you. It can use the standard library and these functions:
{functions}

Examples:
User: In app.py, change foo to bar.
You:
```python
edit_file("app.py", "foo", "bar")
```
User: How many lines has data.txt?
You:
```python
print(len(open("data.txt").readlines()))
```

Your reply MUST be one ```python block, with no other text. When you have seen the result, reply with FINAL: and your \
answer."""

_BLOCK_LIST = "\n".join(f"- {name}: {purpose}" for name, (_, purpose) in BLOCKS.items())
_MEMACT = f"""\
# Memory
You have a memory that lasts across sessions in this workspace. It is shown to you in a note, in these blocks:
{_BLOCK_LIST}
Before you give an answer, call update_memory with whatever you have learnt that a later session would need, as short \
statements that stand alone, and remove what is no longer true. A line is added to history for you after each task. \
Memory can be out of date: what the user says and the files show comes first."""

_BRIEF_MEMACT = "You have a lasting memory. When the user tells you something to remember, save it with update_memory."

_ALL = (
    Agent("react", "Reasons and calls tools, step by step"),
    Agent(
        "codeact",
        "Acts by Python, in an interpreter that keeps its variables",
        guide=_CODEACT,
        brief_guide=_BRIEF_CODEACT,
        own_tools=(EXECUTE_PYTHON.name,),
        acts_in_code=True,
        read=_read_code,
        brief_cue="Reply with one ```python block that does this, like the examples.",
    ),
    Agent(
        "memact",
        "Calls tools, and keeps a memory across sessions in this workspace",
        guide=_MEMACT,
        brief_guide=_BRIEF_MEMACT,
        own_tools=(UPDATE_MEMORY.name,),
        read=_read_memory_envelope,
    ),
)
AGENTS = {agent.name: agent for agent in _ALL}
_SUBAGENT = (
    "You are a sub-agent: another agent gave you this task, and nobody can answer questions. Do the task and nothing "
    "else. Your answer is all that it will see, so say what you found, what you changed and what is left."
)
SUBAGENT = Agent("sub-agent", summary="", guide=_SUBAGENT, brief_guide=_SUBAGENT)
