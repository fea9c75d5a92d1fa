"""A flow's loop at 1,000 and at 10,000 passes: its time and the size of its ledger.

Usage: python benchmarks/flows.py
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.flows import Flow

REPEATS = 5


def looping(*, speaks):
    """Each pass runs an `if`, a `set_var` and four pure nodes, and perhaps an `answer_user`, which is recorded."""
    flow = Flow("loop", "passes", total=0)
    loop = flow.start >> flow("for", start=0, end=flow.start.o("passes"))
    test = loop["loop"] >> flow("if", condition=flow("not", value=flow("compare", a=loop.o("i"), op="<", b=0)))
    added = test["true"] >> flow.set("total", flow("add", a=flow.var("total"), b=1))
    if speaks:
        added >> flow.say(added.o("value"))
    loop["done"] >> flow.end(total=flow.var("total"))
    return flow


def measure(flow, passes):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "loop.json").write_text(json.dumps(flow.raw))
        command = [sys.executable, "-m", "wakeline", "flow", "run", "loop.json", f"passes={passes}"]
        began = time.monotonic()
        done = subprocess.run(
            command, cwd=folder, env=os.environ | {"WAKELINE_HOME": f"{folder}/home"}, capture_output=True, check=True
        )
        whole_s = time.monotonic() - began
        assert float(done.stdout) == passes
        [ledger] = Path(folder).glob("home/state.d/sessions/*/ledger.jsonl")
        records = list(map(json.loads, ledger.read_bytes().splitlines()))
        times = {each["type"]: datetime.fromisoformat(each["time"]) for each in records}
        return whole_s, (times["turn_ended"] - times["message_sent"]).total_seconds(), ledger.stat().st_size


if __name__ == "__main__":
    for name, flow in (("plain nodes", looping(speaks=False)), ("a message each pass", looping(speaks=True))):
        small, large = (
            [statistics.median(each) for each in zip(*(measure(flow, passes) for _ in range(REPEATS)), strict=True)]
            for passes in (1000, 10_000)
        )
        for what, few, many in zip(
            ("whole command, s", "the run alone, s", "ledger, bytes"), small, large, strict=True
        ):
            print(f"{name:<21}{what:<18}{few:>12,.2f}{many:>14,.2f}{many / few:>7.1f} times")
