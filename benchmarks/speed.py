"""wakeline beside a bare litellm script, and its quick commands with few and with many sessions.

python benchmarks/speed.py [start] [steps] [commands] [--rounds 7] [--steps 200]

It measures this Python's wakeline, by turns with what it is compared with, and needs what peers.py needs.
Each figure is [median, lowest, highest].
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from statistics import median

import peers
from peers import Bench

_FLAGS = "--provider openai --model scripted --auto-approve --max-iterations 9999 --max-tokens 2000000"
_NO_BUDGETS = dict.fromkeys(("turnSoftInputTokens", "turnHardInputTokens", "compactAtInputTokens"), 0)
PROGRAM = Path(sys.executable).with_name("wakeline")
WAKELINE = replace(
    peers.AGENTS[0], tui=f"{PROGRAM} {_FLAGS}", files={".wakeline/config.json": {"budgets": _NO_BUDGETS}}
)


def bare(flags=""):
    with closing(Bench(WAKELINE)) as ours:
        peers.one_shot(ours)
        first = ours.turns()[0].raw
    bench = Bench(replace(WAKELINE, name="bare litellm", one_shot=flags, files={}))
    (bench.root / "first.json").write_bytes(first)
    script = Path(__file__).with_name("bare_litellm.py")
    bench.agent = replace(bench.agent, tui=f"{sys.executable} {script} {bench.root}/first.json {bench.model.url}")
    return bench


def start(args):
    with closing(Bench(WAKELINE)) as ours, closing(bare()) as floor:
        for _ in range(args.rounds):
            for bench in ours, floor:
                yield f"one shot, {bench.agent.name}", peers.one_shot(bench)


def steps(args):
    for _ in range(max(args.rounds // 2, 1)):
        for make in lambda: Bench(WAKELINE), lambda: bare("--record"):
            with closing(make()) as bench:
                figures = peers.long_run(bench, args.steps, timeout=3600)
                yield f"{args.steps} steps, {bench.agent.name}", figures


def _with_sessions(count):
    """Copies of one real session of 20 steps."""
    bench = Bench(WAKELINE)
    peers.long_run(bench, 20)
    [original] = (bench.home / ".wakeline/state.d/sessions").iterdir()
    for number in range(count - 1):
        shutil.copytree(original, original.with_name(f"{number:010x}"))
    assert len(_timed(bench, "sessions list")[1].splitlines()) == count
    return bench


def _timed(bench, words):
    began = time.monotonic()
    out = subprocess.check_output([PROGRAM, *words.split()], cwd=bench.project, env=bench.env)
    return time.monotonic() - began, out


def commands(args):
    with ExitStack() as stack:
        benches = {count: stack.enter_context(closing(_with_sessions(count))) for count in (10, 1000)}
        for _ in range(args.rounds):
            for count, bench in benches.items():
                figures = {each: _timed(bench, each)[0] for each in ("--help", "sessions list", "logs runtime last")}
                figures["logs provider last"] = _timed(bench, "logs provider last")[0]
                yield f"seconds with {count} sessions", figures | {"takes keys": peers.first_frame(bench)["wall_s"]}


def main():
    parts = {each.__name__: each for each in (start, steps, commands)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--steps", type=int, default=200)
    args = parser.parse_args()
    peers.isolate()
    for part in args.parts or parts:
        runs = defaultdict(list)
        for title, figures in parts[part](args):
            runs[title].append(figures)
        for title, rows in runs.items():
            spread = {key: [round(f(row[key] for row in rows), 3) for f in (median, min, max)] for key in rows[0]}
            print(json.dumps({title: spread}), flush=True)


if __name__ == "__main__":
    main()
