"""wakeline's own time for a step that reads, edits or runs a command, beside that of other versions of it.

python benchmarks/steps.py [--rounds 5] [--steps 200] [--against CHECKOUT ...]

The versions take turns, with this Python's packages. A step lasts from one request to the next, and the scripted
server answers at once. Each figure is the median of the rounds' medians, in milliseconds.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from statistics import median

HERE = Path(__file__).parents[1]
sys.path.insert(0, str(HERE / "tests"))

from support.project import WAKELINE, put  # noqa: E402
from support.script import call, run  # noqa: E402
from support.server import Server  # noqa: E402

STEPS = {
    "read": lambda number: call("read_file", file_path=f"f{number}.txt"),
    "edit": lambda number: call("edit_file", file_path=f"f{number}.txt", pattern="before", replacement="after"),
    "command": lambda number: run(f"echo {number} > out.txt"),
}


def median_step_ms(checkout, kind, steps):
    with closing(Server()) as server, tempfile.TemporaryDirectory() as home:
        server.will(*map(STEPS[kind], range(steps)), "Done.")
        work = Path(home, "work")
        for number in range(steps):
            put(work / f"f{number}.txt", f"file {number}\nbefore\n")
        flags = ["--model=openai/scripted", f"--base-url={server.url}/v1", f"--max-iterations={steps + 1}"]
        subprocess.run(
            [*WAKELINE, *flags, "--auto-approve", "-p", "Go through the files."],
            cwd=work,
            env={"PATH": os.environ["PATH"], "HOME": home, "PYTHONPATH": str(checkout / "app")},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
        )
        assert len(server.requests) == steps + 1
        return 1000 * median(later.arrived - earlier.arrived for earlier, later in pairwise(server.requests))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--against", type=Path, nargs="*", default=[], metavar="CHECKOUT")
    args = parser.parse_args()
    for kind in STEPS:
        times_ms = defaultdict(list)
        for _ in range(args.rounds):
            for checkout in (HERE, *args.against):
                times_ms[str(checkout)].append(median_step_ms(checkout.resolve(), kind, args.steps))
        print(json.dumps({kind: {name: round(median(times), 1) for name, times in times_ms.items()}}), flush=True)


if __name__ == "__main__":
    main()
