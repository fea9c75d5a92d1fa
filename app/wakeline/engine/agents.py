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
FENCED = re.compile(r"^([ \t]*)(`{3,})[ \t]*(\w*)[^\n`]*\n(.*?)^\1\2[ \t]*$", re.DOTALL | re.MULTILINE)
_BARE_CALL = re.compile(r"(?:\w+_files?|execute_command)\([\"'].*\)", re.DOTALL)
_FINAL = re.compile(r"(?:^[ \t]*\**FINAL|(?:\A|(?<=```\n))\s*\**Final)\**:\**\s*", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Reading:
    """What a reply that makes no tool call comes to."""

    text: str
    calls: list[tuple[str, Json]] = field(default_factory=list)
    final: bool = False  # `text` is the answer, to be given once the calls are done


@dataclass(frozen=True, slots=True)
class Agent:
    name: str
    summary: str
    guide: str = ""  # follows the system prompt
    brief_guide: str = ""  # for a small window
    own_tools: tuple[str, ...] = ()  # The opt-in tools that it may call.
    acts_in_code: bool = False  # It calls tools as functions, from Python cells.
    read: Callable[[str], Reading] = Reading
    brief_cue: str = ""  # follows each request, for a small window
    bare: bool = False  # its guide is the whole system prompt


def _read_code(text: str) -> Reading:
    """Code before FINAL: runs, since that answer has not seen its result. Code after it is only quoted."""
    if _BARE_CALL.fullmatch(text.strip()):  # A small model forgets the fence.
        return Reading(text, [(EXECUTE_PYTHON.name, {"code": text.strip()})])
    prose = FENCED.sub(lambda block: "`" * len(block[0]), text)
    final = _FINAL.search(prose)
    python = (each for each in FENCED.finditer(text) if each[3].lower() in ("python", "py", "python3"))
    code = "\n".join(dedent(each[4]) for each in python if not final or each.start() < final.start()).strip("\n")
    said, answer = (text[: final.start()], text[final.end() :]) if final else (text, "")
    return Reading(said.rstrip(), [(EXECUTE_PYTHON.name, {"code": code})]) if code.strip() else Reading(said + answer)


def _read_memory_envelope(text: str) -> Reading:
    """An answer may come as {"content": …, BLOCK: {"added": […], "removed": […]}}."""
    block = FENCED.fullmatch(text.strip())
    try:
        data = json.loads(block[4] if block else text)
    except (ValueError, RecursionError):
        return Reading(text)
    if not isinstance(data, dict) or not isinstance(data.get("content"), str) or data.keys() - {"content", *BLOCKS}:
        return Reading(text)
    changes = {name: data[name] for name in BLOCKS if isinstance(data.get(name), dict) and any(data[name].values())}
    calls = [(UPDATE_MEMORY.name, change | {"block": name}) for name, change in changes.items()]
    return Reading(data["content"], calls, final=True)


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

_MEMACT = f"""\
# Memory
You have a memory that lasts across sessions in this workspace. It is shown to you in a note, in these blocks:
{chr(10).join(f"- {name}: {purpose}" for name, (_, purpose) in BLOCKS.items())}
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
SUBAGENT = Agent("sub-agent", "", _SUBAGENT, _SUBAGENT)
