"""Kill the real process at random moments of a mixed task, resume it, and count what went wrong.

python benchmarks/crashes.py [--kills 200] [--seed 1]

A kill is SIGKILL to wakeline alone, and one session takes several. Four in five come at a random time in the half
second after a process has its second request out, by when it is at full speed. The rest come within 10 ms of a resumed
process's first write, in the middle of recovery. Importing litellm takes most of the time.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.project import MODELS, WAKELINE
from support.script import call, run, say, together
from support.server import Server

STEPS = 24


def step(number):
    command = run(f"echo command{number} >> effects; sleep 0.03")
    append = call("write_file", file_path="appended", content=f"edit{number}\n", mode="a")
    reads = call("search_files", pattern="edit"), call("list_files")
    calls = [(command,), (append,), (*reads, command, append), (append, *reads)][number % 4]
    return together(*calls, text=f"Step {number}.", delay_s=0.001) if number < STEPS else say("All done.")


def one_session(pick, provider, most_kills, totals):
    server = Server()

    def next_step(request):
        return step(sum(message["role"] == "assistant" for message in request.messages))

    server.will(next_step)
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch, "work")
        work.mkdir()
        options = {"cwd": work, "env": {"PATH": os.environ["PATH"], "HOME": scratch}, "stdin": subprocess.DEVNULL}
        address = server.url + "/v1" * (provider == "openai")
        arguments = ["--model", f"{provider}/{MODELS[provider]}", "--base-url", address, "--auto-approve", "-p", "Go"]
        kills, ledger = 0, None
        while True:
            in_recovery, written, asked = (
                ledger and pick.random() < 0.2,
                ledger and ledger.stat().st_size,
                len(server.requests),
            )
            command = [*WAKELINE, *arguments, "--output", "json"]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **options)
            while process.poll() is None:
                if ledger.stat().st_size != written if in_recovery else len(server.requests) >= asked + 2:
                    break
                time.sleep(0.001)
            if kills < most_kills:
                time.sleep(pick.uniform(0, 0.01 if in_recovery else 0.5))
                process.kill()
            printed = process.communicate()[0]
            if process.returncode != -9:
                break
            kills += 1
            [ledger] = Path(scratch).glob(".wakeline/state.d/sessions/*/ledger.jsonl")
            totals["killed after"][json.loads(ledger.read_bytes().split(b"\n")[-2])["type"]] += 1
            arguments = ["sessions", "resume", "last"]
        finished = process.returncode == 0 and json.loads(printed)["response"] == "All done."
        effects = Counter(word for file in work.iterdir() if file.name[0] != "." for word in file.read_text().split())
        totals["sessions"] += 1
        totals["kills"] += kills
        totals["sessions lost"] += not finished
        totals["commands repeated"] += sum(n > 1 for word, n in effects.items() if word.startswith("command"))
        totals["edits repeated"] += sum(n > 1 for word, n in effects.items() if word.startswith("edit"))
        totals["stray files"] += sum(file.name[0] == "." for file in work.iterdir())
        totals["invalid requests"] += len(server.rejections)
        totals["requests"] += len(server.requests)
    server.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    pick, totals = random.Random(args.seed), Counter({"killed after": Counter()})
    while totals["kills"] < args.kills:
        provider = ("openai", "anthropic", "ollama")[totals["sessions"] % 3]
        one_session(pick, provider, args.kills - totals["kills"], totals)
        print(f"{totals['kills']} kills", file=sys.stderr)
    print(json.dumps(totals, indent=2))
    faults = ("sessions lost", "commands repeated", "edits repeated", "stray files", "invalid requests")
    return int(any(totals[name] for name in faults))


if __name__ == "__main__":
    sys.exit(main())
