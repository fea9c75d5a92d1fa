"""A scratch workspace, and wakeline at work in it: in this process, or as the real command."""

import asyncio
import json
import os
import subprocess
import sys
import time
from dataclasses import replace

import psutil

from support import preloading
from wakeline.core import events as e
from wakeline.core.commands import Resume, Submit
from wakeline.host.front_end import FrontEnd
from wakeline.host.handle.handle import Switched
from wakeline.host.handle.updates import Progressed, Recorded
from wakeline.host.host import Host
from wakeline.host.launch import Launch

WAKELINE = [sys.executable, "-m", "wakeline"]
MODELS = {
    "openai": "scripted",
    "anthropic": "claude-sonnet-4-5",
    "ollama": "scripted",
    "gemini": "gemini-3.5-flash",
    "openrouter": "vendor/scripted",
    "lmstudio": "scripted",
}
# How long a test waits for something that should happen at once. Raise it on a busy machine, or in a debugger.
PATIENCE_S = float(os.environ.get("PATIENCE_S", 15))
_STREAMS = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
_READ_BY_PYTHON = ("PYTHON", "LANG", "LC_", "TZ")  # when it starts, which a fork does not


async def until(condition, every_s=0.01, patience_s=PATIENCE_S):
    """Wait until the condition holds, and give its value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(every_s)
    return value


def cuts(first, end, *, all_of_them):
    """Where to cut a ledger. A variant of a test that tries them all tries every third, unless FUZZ is set."""
    return range(first, end, 1 if all_of_them or os.environ.get("FUZZ") else 3)


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def session_of(handle):
    return handle._session


class Project:
    def __init__(self, root, home, model, worker):
        self.root, self.home, self.model, self.worker = root, home, model, worker
        self.host = self.launch = self.front_end = self.handle = None
        self.handles = {}  # Every one that a test has opened or been switched to, by its session's id.
        self.while_asked = None  # What happens before an offer is answered.
        self.patience_s = PATIENCE_S
        self.told, self.updates, self.offers, self.children = [], [], [], []

    def write(self, name, content):
        return put(self.root / name, content)

    def read(self, name):
        return (self.root / name).read_text()

    def has(self, name):
        return (self.root / name).exists()

    def configure(self, **config):
        put(self.home / "config.json", config)

    def add_rule(self, pattern=None, tool="execute_command", name="house-rule"):
        rule = {"tool": tool, "input_matches": pattern, "action": "block", "message": "Not here."}
        return put(self.home / "rules" / f"{name}.json", rule)

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main"]
        return subprocess.run(["git", *identity, *arguments], cwd=self.root, check=True, capture_output=True).stdout

    def flags(self, provider="openai", **more):
        path = "" if provider in ("anthropic", "ollama") else "/v1"
        return {"provider": provider, "model": MODELS.get(provider), "base_url": self.model.url + path, **more}

    async def open(self, provider="openai", *, launch=None, agree=None, start_web=None, **flags):
        """`provider=None` gives no flags for the model. `agree` answers offers; with None nobody can be asked."""
        await self.close()

        async def confirm(offer):
            self.offers.append(offer)
            if self.while_asked:
                await self.while_asked()
            return agree

        flags = self.flags(provider, **flags) if provider else flags
        if provider not in (None, "openai"):
            preloading.wait_until_loaded(preloading.WORKER)
        self.launch = Launch(self.root, flags=flags, **(launch or {}))
        self.front_end = FrontEnd(
            confirm=None if agree is None else confirm, is_interactive=True, holds_several_sessions=True
        )
        self.host = Host(
            self.launch.host_options,
            notify=lambda notice: self.told.append(notice.text),
            worker=self.worker,
            start_web=start_web,
        )
        await self.open_beside(self.launch.resume)
        return self

    async def open_beside(self, resume=None):
        """Go on with another session of the same host. The one before stays open."""
        options = replace(self.launch.session_options, resume=resume)
        self.handle = self._hold(await self.host.open(options, self.front_end))

    def _hold(self, handle):
        def on_update(update):
            match update:
                case Recorded(change) | Progressed(change):
                    self.updates.append(change)
                case Switched(other):
                    self._hold(other)

        handle.subscribe(on_update)
        self.handles[handle.id] = handle
        return handle

    @property
    def session(self):
        """The session behind the handle, for looking inside it."""
        return session_of(self.handle) if self.handle else None

    async def reopen(self, provider=None, **options):
        return await self.open(provider, launch={"resume": "last"}, **options)

    async def close(self):
        if self.host:
            await self.host.close()
        self.host = self.handle = None
        self.handles = {}

    async def ask(self, text="Go on."):
        if not self.session:
            await self.open()
        await self.session.messages.send(text)
        return await self.settled()

    async def resume(self):
        await self.handle.send(Resume())
        return await self.settled()

    async def answer(self, kind, *arguments):
        await self.handle.send(kind(self.state.pending.call_id, *arguments))
        return await self.settled()

    async def settled(self):
        """Wait for the turn to end or to ask. A long turn may take its time, but not fall silent."""
        idle = asyncio.create_task(self.handle.idle())
        try:
            while not idle.done():
                heard = len(self.updates)
                await asyncio.wait([idle], timeout=self.patience_s)
                assert idle.done() or len(self.updates) > heard, "the turn is stuck"
        finally:
            idle.cancel()
        assert not idle.result().failure
        return self.state.turn

    async def slash(self, text):
        if not self.session:
            await self.open()
        return (await self.handle.send(Submit(text))).text

    async def switch(self, command):
        """Run a command that opens another session, and go on with that. The one before stays open."""
        outcome = await self.handle.send(Submit(command))
        self.handle = outcome.switched_to

    async def fork(self, records):
        """Go on with a fork of the session that has these records."""
        session, context = self.session, self.handle._context
        forked = await context.pool.fork(session, session.id, records, self.front_end)
        await self.open_beside(forked.id)
        await context.pool.release(forked, self.front_end)

    async def use(self, *replies):
        """Have the model make these calls, all approved, and give what it was told of the last."""
        if not self.session:
            await self.open(approvals="auto")
        self.model.will(*replies, "Done.")
        assert (await self.ask()).status == "completed"
        return self.model.last.results[-1]

    @property
    def state(self):
        return self.session.state

    def events(self, kind=e.Event):
        return [record.event for record in self.session.journal.records if isinstance(record.event, kind)]

    @property
    def ledger(self):
        [path] = self.home.glob("state.d/sessions/*/ledger.jsonl")
        return path

    def stored_bytes(self, *, blobs=True):
        """Checkpoints keep files as they are, secrets and all, in the blobs."""
        paths = (path for path in self.home.rglob("*") if path.is_file() and (blobs or "blobs" not in path.parts))
        try:
            return b"".join(path.read_bytes() for path in paths)
        except FileNotFoundError:  # The state file was being replaced, so its bytes are now under another name.
            return self.stored_bytes(blobs=blobs)

    def model_arguments(self, provider="openai"):
        return [f"--{name.replace('_', '-')}={value}" for name, value in self.flags(provider).items()]

    def spawn(self, *arguments, env=None, owns_terminal=False, **options):
        """Start the real command, with its real worker. It is a preloaded fork wherever a fork starts the same way."""
        env = env or {}
        is_usual = options.keys() <= _STREAMS.keys() and not any(name.startswith(_READ_BY_PYTHON) for name in env)
        start = preloading.Fork if preloading.is_on() and is_usual else subprocess.Popen
        if owns_terminal and start is subprocess.Popen:
            options |= {"start_new_session": True, "preexec_fn": preloading.take_terminal}
        elif owns_terminal:
            env |= preloading.OWNING_ITS_TERMINAL
        preloading.wait_until_loaded(preloading.WORKER)
        process = start([*WAKELINE, *arguments], cwd=self.root, env=os.environ | env, text=True, **_STREAMS | options)
        self.children.append(process)
        return process

    def command(self, *arguments, input=None, **options):
        process = self.spawn(*arguments, **options, **({} if input is None else {"stdin": subprocess.PIPE}))
        stdout, stderr = process.communicate(input, timeout=self.patience_s)
        assert "Traceback" not in (stderr or ""), stderr
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def prompt(self, text, *arguments, **options):
        return self.command(*self.model_arguments(), "--prompt", text, *arguments, **options)
