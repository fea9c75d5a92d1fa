"""How the app feels, measured from outside it, on a pseudo-terminal of 160 by 48.

python benchmarks/terminal.py [--rounds 5]

Times are from a write to the terminal until the app's output holds the result. Medians over the rounds.
"""

import argparse
import fcntl
import json
import os
import random
import select
import shutil
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
from contextlib import closing
from pathlib import Path
from statistics import median, quantiles

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.demo import ANSWER
from support.project import WAKELINE, put
from support.script import run, say
from support.server import Server
from wakeline.core import events as e
from wakeline.core.secrets import Secrets
from wakeline.ledger.journal import Journal
from wakeline.ledger.store import Store

MESSAGES = 2000
KEYS = [chr(0x410 + number) for number in range(60)]  # Cyrillic letters, which nothing else on the screen has
PAGE_DOWN = "\x1b[6~"


class App:
    def __init__(self, folder, *arguments):
        shutil.rmtree(folder.parent / ".wakeline/state.d/drafts", ignore_errors=True)  # The last app's keys are there.
        self._ours, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 48, 160, 0, 0))
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder.parent),
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
        }
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self.began = time.perf_counter()
        self.process = psutil.Popen(
            [*WAKELINE, *arguments], cwd=folder, env=environment, start_new_session=True, **streams
        )
        os.close(theirs)
        self.output = bytearray()

    def read(self, seconds):
        if select.select([self._ours], [], [], seconds)[0]:
            self.output += os.read(self._ours, 1 << 20)

    def rest(self, seconds):
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            self.read(left)

    def wait(self, text, since=0):
        deadline = time.perf_counter() + 120
        while self.output.find(text.encode(), since) < 0:
            assert time.perf_counter() < deadline, f"{text!r} never showed"
            self.read(1)
        return time.perf_counter()

    def press(self, keys, shows):
        since, began = len(self.output), time.perf_counter()
        os.write(self._ours, keys.encode())
        return self.wait(shows, since) - began

    def cpu_percent(self, seconds):
        before = sum(self.process.cpu_times()[:2])
        self.rest(seconds)
        return 100 * (sum(self.process.cpu_times()[:2]) - before) / seconds

    def close(self):
        helpers = self.process.children()
        self.process.kill()
        self.process.wait()
        psutil.wait_procs(helpers, timeout=1)  # One of them records the death, in a folder that is about to be removed.
        os.close(self._ours)


def store_session(folder, messages):
    journal = Journal.create(Store(folder.parent / ".wakeline/state.json"), Secrets(), folder)
    for number in range(messages // 2):
        journal.append(e.MessageSent(f"Question {number}: why do discounted totals lose their cents?"))
        journal.append(e.ModelReplied("openai/scripted", f"{ANSWER}\n\nMarker{messages // 2 - number}."))
        journal.append(e.TurnEnded("completed"))
    journal.close()
    return journal.id


def start(folder, model):
    with closing(App(folder, *model)) as app:
        app.wait("describe a task")
        app.press(KEYS[0], KEYS[0])
        return {"prompt takes keys, s": time.perf_counter() - app.began}


def session(folder, model, server, messages):
    figures, hold, pick = {}, threading.Event(), random.Random(1)
    reply = "".join(f"Part {number}: {ANSWER}\n\n" for number in range(200))  # A mere repeat would be stopped.
    server.will("Warm.", say(reply, piece=12, delay_s=0.02, hold=hold))
    with closing(App(folder, *model, "--max-tokens=1000000", "--resume", store_session(folder, messages))) as app:
        figures["opens, s"] = app.wait("Marker1.") - app.began
        app.press("Hello\r", "Warm.")  # so that litellm has loaded
        app.rest(2)
        figures["idle CPU, %"] = app.cpu_percent(10)
        app.press("Go\r", "Writing")
        app.rest(1)
        since, waits, cpu, began = len(app.output), [], sum(app.process.cpu_times()[:2]), time.perf_counter()
        for key in KEYS:
            waits.append(1000 * app.press(key, key))
            app.rest(pick.uniform(0.05, 0.2))  # about 100 words a minute
        figures["streaming CPU, %"] = 100 * (sum(app.process.cpu_times()[:2]) - cpu) / (time.perf_counter() - began)
        figures["key to screen, median ms"], figures["key to screen, p95 ms"] = (
            median(waits),
            quantiles(waits, n=20)[-1],
        )
        figures["screen clears"] = app.output.count(b"\x1b[2J", since)
        figures["memory, MB"] = app.process.memory_info().rss / 1e6
    return {f"{messages} messages: {name}": value for name, value in figures.items()}


def search(app):
    """Paste a phrase from the request's end, and time until its line shows. Then time one with 15,500 matches."""
    waits = []
    app.rest(1)
    app.press("/", "")
    for phrase, result in [("a needle", "beyond"), ("some words", "15,500")]:
        app.rest(0.5)
        waits.append(app.press(f"\x1b[200~{phrase}\x1b[201~", result))
        app.press("\x15", "searches")
    app.press("\x1b", "")
    app.rest(0.5)
    return max(waits)


def inspector(folder, model, server):
    server.will("Read.")
    text = "A line of a long log, with some words in it and a number: 12345.\n" * 15_500
    text += "A needle, and beyond it the end.\n"
    command = [*WAKELINE, *model, "--prompt", "-"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder.parent)}
    subprocess.run(command, input=text, text=True, cwd=folder, env=environment, check=True, capture_output=True)
    with closing(App(folder, "-c")) as app:
        app.wait("Read.")
        app.rest(12)  # until litellm has loaded, and left the processor alone
        return {
            "inspector: request, MB": len(server.last.raw) / 1e6,
            "inspector: frame shows, s": (frame := app.press("\x0f", "Previous")),
            "inspector: text shows, s": frame + app.press("", "How to work") * (b"How to work" not in app.output),
            "inspector: search in the text, s": search(app),
            "inspector: tree shows, s": app.press("2", "stream_options"),
            "inspector: search in the tree, s": search(app),
            "inspector: raw shows, s": app.press("4", "POST"),
            "inspector: search in the raw body, s": search(app),
        }


def changes(folder, model, server):
    """Scroll through a diff of 5,000 lines, in which every seventh line of a file has changed."""
    before = [f"value_{number} = compute({number}, 'before')\n" for number in range(4375)]
    put(folder / "values.py", "".join(before))
    server.will(run("sed -i '0~7s/before/after/' values.py"), "Changed.")
    with closing(App(folder, *model, "--auto-approve", "Change it")) as app:
        app.wait(" Rewind ")
        app.rest(2)
        shows = app.press("/diff\r", "Hunk 1 of")
        app.rest(1)
        waits = []
        for _ in range(60):
            waits.append(1000 * app.press(PAGE_DOWN, "compute"))
            app.rest(0.03)  # as a held key repeats
        return {"diff: shows, s": shows, "diff: a page down, p95 ms": quantiles(waits, n=20)[-1]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    sys.setswitchinterval(0.0005)  # or the scripted server, in this process, would add its own delays
    rounds = []
    for _ in range(parser.parse_args().rounds):
        with tempfile.TemporaryDirectory() as scratch, closing(Server(uses_sdks=False)) as server:
            folder = Path(scratch, "work").resolve()
            folder.mkdir()
            # With room for all of it, so that nothing is compacted.
            put(Path(scratch, ".wakeline/config.json"), {"maxTokens": 10**6, "budgets": {"compactAtInputTokens": 0}})
            model = ["--model", "openai/scripted", "--base-url", f"{server.url}/v1"]
            figures = start(folder, model) | inspector(folder, model, server)
            for messages in (2, MESSAGES):
                figures |= session(folder, model, server, messages)
            rounds.append(figures | changes(folder, model, server))
    print(json.dumps({name: round(median(each[name] for each in rounds), 2) for name in rounds[0]}, indent=2))


if __name__ == "__main__":
    main()
