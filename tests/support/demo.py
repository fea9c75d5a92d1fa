"""A small project and a stored session in it that are the same every time, for pictures of the app."""

import json
import os
import shlex
import subprocess
from datetime import UTC, datetime, timedelta
from itertools import count
from threading import Event
from unittest.mock import patch

from support.mcp_server import entry
from support.project import put
from wakeline.config.workspace.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.secrets import Secrets
from wakeline.core.values import Delta, Finding, FlowRun, Grant, Place, Profile, Settings, Step, ToolCall, Usage, Visit
from wakeline.engine.context.messages import Transcript
from wakeline.ledger import journal as journal_module
from wakeline.ledger.journal import Journal
from wakeline.ledger.scanner import Scanner
from wakeline.ledger.store import Store
from wakeline.ledger.trees import TreeWriter
from wakeline.tools.registry import TOOLS

MODEL = "anthropic/claude-sonnet-5-5"
OFFERED = "read_file", "edit_file", "execute_command"
SOURCE = '''"""Prices of a basket."""

from decimal import Decimal


def total(items: list[Decimal], discount: int = 0) -> Decimal:
    # The discount is in percent.
    subtotal = sum(items, Decimal(0))
    return round(subtotal * (100 - discount) / 100, 2)
'''
BEFORE = SOURCE.replace(") / 100", ") // 100")
DIFF = """--- shop/basket.py
+++ shop/basket.py
@@ -6,4 +6,4 @@
 def total(items: list[Decimal], discount: int = 0) -> Decimal:
     # The discount is in percent.
     subtotal = sum(items, Decimal(0))
-    return round(subtotal * (100 - discount) // 100, 2)
+    return round(subtotal * (100 - discount) / 100, 2)"""
ANSWER = """The discount used `//`, which **dropped the cents**. It now divides exactly:

```python
return round(subtotal * (100 - discount) / 100, 2)
```

| Basket | Before | After |
|---|---|---|
| 19.99 at 10% | 17.00 | 17.99 |

All 12 tests pass."""


class Clock:
    def __init__(self, day):
        self._ticks, self._start = count(), datetime(2026, 3, day, 9, 30, tzinfo=UTC)

    def now(self, _):
        return self._start + timedelta(seconds=2 * next(self._ticks))


class Story:
    def __init__(self, root, session_id):
        self.journal = Journal(Store.at(), Secrets(), session_id, [])
        self.add = self.journal.append
        self.add(e.SessionStarted(session_id, str(root), "0"))
        self.add(e.SettingsChanged(Settings(*MODEL.split("/"))))

    def ask(self, text):
        self.add(e.MessageSent(text))
        if not self.journal.state.prepared:
            system = "You are wakeline, a coding assistant.\nLook before you change. Check your work."
            self.add(e.ModelPrepared(Profile(32_000), system, tuple(OFFERED)))

    def reply(self, text="", tool=None, reasoning="", **arguments):
        messages = Transcript(self.journal.blobs).messages(self.journal.state)
        tools = [TOOLS[name].schema(brief=True) for name in OFFERED]
        body = json.dumps({"model": MODEL, "messages": messages, "tools": tools, "stream": True})
        self.journal.append_request(MODEL, "https://models.example/v1/chat/completions", body.encode())
        call = ToolCall(f"c{self.journal.state.seq}", tool, arguments)
        cached = 0 if len(messages) in (2, 6) else 900 * len(messages) - 400  # The third call misses the cache.
        usage = Usage(1400 + 900 * len(messages), 60 + len(text), cached, cost_usd=0.002 * len(messages))
        self.add(e.ModelReplied(MODEL, text, (call,) if tool else (), reasoning, usage=usage, first_token_s=0.6))
        return call

    def run(self, call, summary, output, by="mode", changes=(), **details):
        self.add(e.CallDecided(call.id, True, by, "approved" if by == "user" else "a read in the workspace"))
        self.add(e.CallStarted(call.id, call.name, summary, effect="command" if "Run" in summary else "read"))
        if changes:
            self.add(e.FilesChanged(call.id, changes))
        self.add(e.CallFinished(call.id, call.name, "ok", output, **details))


def make_demo(root, *, planned=True, ending=None):
    """`ending` is what follows the finished turn: the user's own edit, a snapshot, or a turn that waits."""
    names = "README.md", "pyproject.toml", "shop/__init__.py", "shop/tax.py", "tests/test_basket.py", "build/out.o"
    for name in names:
        put(root / name, "")
    put(root / "shop/basket.py", SOURCE).chmod(0o644)
    put(root / ".gitignore", "build/\n")
    put(root / ".git/HEAD", "ref: refs/heads/fix-discount\n")
    with patch.object(journal_module, "datetime", Clock(2)):
        earlier = Story(root, "0a1b2c3d4e")
        earlier.ask("Where is tax worked out?")
        earlier.reply("In `shop/tax.py`.")
        earlier.add(e.TurnEnded("completed"))
        earlier.journal.close()
    with patch.object(journal_module, "datetime", Clock(3)):
        story = Story(root, "5f6e7d8c9b")
        _fix_the_discount(story, planned)
        if ending == "edited":
            put(root / "shop/basket.py", SOURCE.replace("Prices of", "The prices of"))
        elif ending == "snapshot":
            tree = Scanner(Workspace(root), story.journal.blobs).scan(Event())
            story.add(e.SnapshotSaved("start", TreeWriter(story.journal.blobs).write(tree)))
            put(root / "notes.md", "Ask about tax.\n")
        elif ending == "replayed":
            _replay(story)
        elif ending == "new":
            put(root / "AGENTS.md", "Run pytest.\n")
        elif ending not in (None, "servers", "committable"):
            _wait_on(story, ending)
        story.journal.close()


def _replay(story):
    request = [record for record in story.journal.records if isinstance(record.event, e.ModelRequested)][-1]
    model, text = "openai/gpt-5.4-mini", "Fixed: the total now keeps its cents, and the 12 tests pass."
    story.add(e.RequestReplayed(request.seq, "rebuilt"), "replay")
    story.journal.append_request(model, "https://models.example/v1/responses", b'{"input": []}', thread="replay")
    story.add(e.ModelReplied(model, text, usage=Usage(8100, 18, cost_usd=0.0062)), "replay")


def make_committable(root, monkeypatch):
    """Give the project a real repository, whose one commit is from before the fix, and a message for the next."""

    async def draft(_):
        return "Keep the cents of a discounted total\n\nInteger division dropped them."

    put(root / "shop/basket.py", BEFORE)
    for arguments in (["init"], ["add", "."], ["-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-mA"]):
        subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True)
    put(root / "shop/basket.py", SOURCE)
    monkeypatch.setattr(journal_module, "datetime", Clock(4))
    monkeypatch.setattr("wakeline.host.handle.changes.SessionChanges.draft_commit_message", draft)


def serve_tools(home, root, monkeypatch):
    """One server that works and one that cannot start, under names that hold no path of this machine."""
    text = {"type": "object", "properties": {"query": {"type": "string"}}}
    server = entry(
        *(
            {"name": name, "description": "In the tracker.", "inputSchema": text}
            for name in ("search_issues", "close_issue")
        )
    )
    program = put(
        root.parent / "bin/tracker-mcp",
        f"#!/bin/sh\necho Connected. >&2\nexec {shlex.join([server['command'], *server['args']])}",
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    servers = {"tracker": {"command": program.name}, "database": {"command": "db-mcp"}}
    put(home / "config.json", json.loads((home / "config.json").read_text()) | {"mcpServers": servers})


def _fix_the_discount(story, planned):
    story.ask("Discounted totals lose their cents. Find out why, and fix it.")
    read = story.reply("", "read_file", "It is probably integer division.", file_path="shop/basket.py")
    story.run(read, "Read shop/basket.py", BEFORE)
    edit = story.reply("", "edit_file", file_path="shop/basket.py", pattern="// 100", replacement="/ 100")
    versions = (f"file 644 {story.journal.blobs.put(text.encode())}" for text in (BEFORE, SOURCE))
    change = Delta("shop/basket.py", *versions, lines=(1, 1))
    story.run(edit, "Edit shop/basket.py (+1 -1)", "Edited shop/basket.py", "user", (change,), diff=DIFF)
    story.run(
        story.reply("", "execute_command", command="pytest -q"), "Run pytest -q", "12 passed", "user", exit_code=0
    )
    if planned:
        steps = ("Find where the cents go", "done"), ("Divide exactly", "done"), ("Add a test", "in_progress")
        story.add(e.PlanUpdated((*(Step(*step) for step in steps), Step("Check the tax rounding too"))))
        story.add(e.ReviewFinished((Finding("A discount over 100 gives a negative total.", "shop/basket.py:9"),)))
    story.reply(ANSWER)
    story.add(e.TurnEnded("completed"))


def _run_flow(story):
    labels = "Start", "Plan", "Show the plan", "Each round", "Add up", "Implement", "Review", "Done"
    run = FlowRun(
        id="run",
        flow="build",
        name="Build",
        source="build.json",
        session="",
        program="",
        input={},
        seed=0,
        outline=tuple(zip(labels, labels, strict=True)),
    )
    story.add(e.MessageSent("Refuse a discount over 100.", flow=run))
    plan, show, code = (
        Place(1, kind, "run", "build", at, at)
        for kind, at in (("agent", "Plan"), ("message", "Show the plan"), ("call", "Add up"))
    )
    visits = tuple(Visit("build", label, label, 2 if label == "Add up" else 1) for label in labels[:5])
    source = "def transform(_input):\n    return sum(_input['prices'])"
    call = ToolCall("sum", "execute_python", {"code": source})
    details = "command", "Python: … return sum(_input['prices']) (2 lines)", "", source, None, (Grant("code", "0"),)
    for event in (
        e.NodeStarted(plan, "Refuse a discount over 100."),
        e.NodeFinished(plan, {"content": "1. Check the range"}),
        e.NodeFinished(
            show, {"message": "1. Check the range in `shop/basket.py`\n2. Run `pytest`", "level": "message"}
        ),
        e.NodesPassed(visits, 9),
        e.NodeStarted(code),
        e.NodeCalled(call, own=True),
        e.ApprovalRequested(call.id, call.name, call.arguments, *details),
    ):
        story.add(event, "flow")


def _wait_on(story, ending):
    if ending == "flow":
        _run_flow(story)
        return
    story.ask("Go on.")
    if ending == "question":
        call = story.reply("", "ask_user", question="How should halves round?")
        story.add(e.QuestionAsked(call.id, "How should halves round?", ("Up", "To the even cent")))
    elif ending == "plan":
        steps = "- [ ] Refuse a discount outside 0 to 100\n- [ ] Test both ends of the range\n- [ ] Run the whole suite"
        call = story.reply("", "update_plan", todos=steps)
        details = "plan", "Plan: 3 steps", "Nothing is changed until you accept it.", steps
        story.add(e.ApprovalRequested(call.id, call.name, call.arguments, *details))
    elif ending == "python":
        code = 'for name in ("basket", "tax"):\n    edit_file(f"shop/{name}.py", "// 100", "/ 100")\nprint("done")'
        call = story.reply("", "execute_python", code=code)
        details = "command", 'Python: for name in ("basket", "tax"): (+2 lines)', "", code
        story.add(e.ApprovalRequested(call.id, call.name, call.arguments, *details))
    elif ending == "mcp":
        call = story.reply("", "mcp__tracker__close_issue", number=12, reason="fixed")
        summary, preview = f"tracker: close_issue {json.dumps(call.arguments)}", json.dumps(call.arguments, indent=2)
        story.add(_approval(call, "mcp", summary=summary, preview=preview, always=Grant("tool", call.name)))
    elif ending == "subagent":
        _delegate(story)
    elif ending == "edit":
        call = story.reply("", "edit_file", file_path="shop/basket.py", pattern="// 100", replacement="/ 100")
        summary = "Edit shop/basket.py (+1 -1)"
        story.add(_approval(call, "edit", summary=summary, preview=DIFF, always=Grant("tool", "edit_file")))
    else:
        line = "pytest -q -k 'discount' | tail -5"
        call = story.reply("", "execute_command", command=line)
        story.add(_approval(call, "command", summary=f"Run {line}", preview=line, always=Grant("command", "pytest")))
        story.add(e.MessageQueued("Use the slow tests too, please."))


def _approval(call, effect, *, summary, preview, always):
    return e.ApprovalRequested(
        call.id, call.name, call.arguments, effect=effect, summary=summary, reason="", preview=preview, always=(always,)
    )


def _delegate(story):
    story.add(
        e.ConversationCompacted(
            span=1,
            first=3,
            last=24,
            summary="The discount is mended.",
            cause="size",
            messages=8,
            tokens_before=25_900,
            tokens_after=3200,
        )
    )
    lead = story.reply("", "delegate")
    story.add(e.CallStarted(lead.id, lead.name, "Delegate tax, tests", True))
    tax, tests = f"{lead.id}.1", f"{lead.id}.2"
    story.add(e.SubagentStarted(lead.id, "tax", "Check the rounding in shop/tax.py"), tax)
    story.add(e.SubagentStarted(lead.id, "tests", "Run the slow tests"), tests)
    story.add(e.ModelReplied(MODEL, "It rounds correctly."), tax)
    story.add(e.TurnEnded("completed"), tax)
    call = ToolCall("slow", "execute_command", {"command": "pytest -m slow"})
    story.add(e.ModelReplied(MODEL, "", (call,)), tests)
    details = "command", "Run pytest -m slow", "", "pytest -m slow"
    story.add(e.ApprovalRequested(call.id, call.name, call.arguments, *details), tests)
