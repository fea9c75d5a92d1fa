"""How long does it take to search every stored session?

python benchmarks/session_search.py [--sessions 2000] [--runs 5]

The sessions are made up from this repository's source and manual. They have from 1 to 24 turns of 2 to 10 calls, and
each call's result is stored twice, as in real use: by itself, and in the next request. The ledgers are in the page
cache. `command` is all of `wakeline sessions search --json`, from its start; `scan` is what the sessions screen waits
for. Each figure is the median of the runs.
"""

import argparse
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from wakeline.core import events as e
from wakeline.core.codec import line_of
from wakeline.core.fold import replay
from wakeline.core.values import Body, Profile, Settings, ToolCall, Usage
from wakeline.ledger.index import Summary
from wakeline.ledger.store import Store

TOP = Path(__file__).parents[1]
PROSE = "".join(page.read_text() for page in sorted(TOP.glob("docs/*.md")))
CODE = "".join(file.read_text() for file in sorted(TOP.glob("app/wakeline/engine/**/*.py")))
MODEL = "anthropic/claude-sonnet-4-5"
WORKSPACE = Path(__file__).resolve().parents[1]  # A search looks there for secrets to mask, so it is a real project.
DIFFERENT_SESSIONS = 50  # The others are copies of these, each in a file of its own.
TURNS = (1, 1, 1, 2, 2, 3, 4, 6, 10, 24)
RARE = "Straße nach Ζάκυνθος"
PHRASES = {"absent": "zebra crossing", "in one session": "STRASSE NACH ζάκυνθος", "in most": "the model"}


def part_of(text, pick, least, most):
    length = pick.randint(least, most)
    start = pick.randrange(len(text) - length)
    return text[start : start + length]


def request(new_text):
    middle = json.dumps({"role": "user", "content": new_text})
    return e.ModelRequested(MODEL, "https://models.example/v1/messages", Body(None, 0, 0, 0, middle))


def turn(pick):
    said = part_of(PROSE, pick, 40, 600)
    yield e.MessageSent(said)
    for _ in range(pick.randint(2, 10)):
        yield request(said)
        call = ToolCall(f"c{pick.getrandbits(32):08x}", "edit_file", {"pattern": part_of(CODE, pick, 20, 800)})
        remark = part_of(PROSE, pick, 40, 300) if pick.random() < 0.5 else ""
        yield e.ModelReplied(MODEL, remark, (call,), part_of(PROSE, pick, 0, 600), usage=Usage(20_000, 200))
        yield e.CallDecided(call.id, True, "mode", "edits mode")
        yield e.CallStarted(call.id, call.name, "Edit a file")
        said = part_of(CODE, pick, 100, 6000)
        yield e.CallFinished(call.id, call.name, "ok", said)
    yield request(said)
    yield e.ModelReplied(MODEL, part_of(PROSE, pick, 200, 2000), usage=Usage(20_000, 400))
    yield e.TurnEnded("completed")


def session(pick, turns, last_words=""):
    system = part_of(PROSE, pick, 6000, 6000)
    events = [
        e.SessionStarted("", str(WORKSPACE), "0"),
        e.SettingsChanged(Settings(*MODEL.split("/"))),
        e.ModelPrepared(Profile(200_000), system, ()),
        request(system + part_of(CODE, pick, 8000, 8000)),  # The first request has the tools too.
        *(event for _ in range(turns) for event in turn(pick)),
        *([e.MessageSent(last_words), e.TurnEnded("cancelled")] if last_words else []),
    ]
    records = [e.Record(seq, "2026-03-01T09:30:00.000+00:00", event) for seq, event in enumerate(events, 1)]
    data = "".join(f"{line_of(record)}\n" for record in records).encode()
    return data, Summary.of("", replay(records), len(data))


def fill(store, how_many):
    pick = random.Random(0)
    usual = [session(pick, TURNS[number % len(TURNS)]) for number in range(DIFFERENT_SESSIONS)]
    summaries = []
    for number in range(how_many):
        data, summary = usual[number % len(usual)] if number else session(pick, 3, RARE)
        summaries.append(replace(summary, id=f"{number:010x}"))
        folder = store.folder_of(summaries[-1].id)
        folder.mkdir(parents=True)
        (folder / "ledger.jsonl").write_bytes(data)
    store.remember(summaries)
    return summaries


def cpu_s():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def measure(search, runs):
    walls, cpus = [], []
    for _ in range(runs):
        wall, cpu = time.perf_counter(), cpu_s()
        found = search()
        walls.append(time.perf_counter() - wall)
        cpus.append(cpu_s() - cpu)
    return {"found": found, "wall_s": round(statistics.median(walls), 2), "cpu_s": round(statistics.median(cpus), 2)}


def by_command(store, phrase):
    command = [sys.executable, "-m", "wakeline", "sessions", "search", phrase, "--json"]
    variables = os.environ | {"WAKELINE_HOME": str(store.folder.parent), "WAKELINE_STATE_FILE": str(store.state_file)}
    return len(json.loads(subprocess.run(command, env=variables, check=True, capture_output=True).stdout))


def by_scan(store, summaries, phrase):
    return sum(1 for summary in summaries if store.search(summary.id, phrase))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--sessions", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(Path(scratch, "state.json"))
        summaries = fill(store, args.sessions)
        sizes = [summary.ledger_bytes for summary in summaries]
        print(f"{len(sizes):,} sessions, {sum(sizes) / 1e6:.0f} MB, the largest {max(sizes) / 1e6:.1f} MB")
        for name, phrase in PHRASES.items():
            print(f"{name:<15} command {measure(partial(by_command, store, phrase), args.runs)}")
            print(f"{name:<15} scan    {measure(partial(by_scan, store, summaries, phrase), args.runs)}")


if __name__ == "__main__":
    main()
