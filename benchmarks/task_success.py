"""Small coding tasks, each in a fresh folder and session: how many get done?

python benchmarks/task_success.py [--only GLOB] [--keep DIR] --model ollama/NAME [any other flag of wakeline]

A task is a folder in tasks/. The agent gets prompt.txt and a copy of files/, and its commands run unasked in the
sandbox, with the web tools blocked. check.py then runs in that copy, outside the sandbox, with the answer as its input.
solved/ or answer.txt is a solution, with which the tests prove the check.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

TASKS = Path(__file__).parent / "tasks"
MOST_STEPS, LONGEST_S = 12, 300
RULES = [
    {"tool": name, "action": "block", "message": "Use the project's files."} for name in ("web_search", "fetch_url")
]


def passes(task, work, answer):
    """Each file that the solution leaves alone must also be as it was."""
    given = [each.relative_to(task / "files") for each in (task / "files").rglob("*") if each.is_file()]
    others = (name for name in given if not (task / "solved" / name).exists())
    if not all((work / x).is_file() and (work / x).read_bytes() == (task / "files" / x).read_bytes() for x in others):
        return False
    command = [sys.executable, "-B", "-c", (task / "check.py").read_text()]
    with suppress(subprocess.TimeoutExpired):
        return not subprocess.run(command, cwd=work, input=answer.encode(), capture_output=True, timeout=20).returncode
    return False


def attempt(task, folder, flags):
    work, state = shutil.copytree(task / "files", folder / "work"), folder / "state.json"
    (folder / "rules").mkdir()
    (folder / "rules" / "offline.json").write_text(json.dumps(RULES))
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "WAKELINE_RULES_DIR": str(folder / "rules")}
    command = [sys.executable, "-P", "-m", "wakeline", "--sandbox", "--auto-approve", f"--state-file={state}"]
    command += [f"--max-iterations={MOST_STEPS}", "--output=json", *flags, "-p", (task / "prompt.txt").read_text()]
    began, pipes = time.monotonic(), {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=work, env=environment, **pipes) as process:
        try:
            out, err = process.communicate(timeout=LONGEST_S)
        except subprocess.TimeoutExpired:
            process.terminate()
            out, err = process.communicate()
    if not out:
        sys.exit(err.decode())
    result, seconds = json.loads(out), time.monotonic() - began
    [ledger] = folder.glob("state.d/sessions/*/ledger.jsonl")
    steps = sum(json.loads(line)["type"] == "model_replied" for line in ledger.read_bytes().splitlines())
    passed = result["status"] == "completed" and passes(task, work, result["response"])
    counts = passed, steps, result["usage"]["input_tokens"], result["usage"]["output_tokens"], round(seconds)
    return counts, result["status"]


def show(name, cells, status=""):
    print(f"{name:<24}" + "".join(f"{each:>11}" for each in cells) + f"  {status}".rstrip(), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", action="append", metavar="GLOB")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="for each task's files and ledger")
    args, flags = parser.parse_known_args()
    if unmatched := [pattern for pattern in args.only or () if not any(TASKS.glob(pattern))]:
        parser.error(f"no task matches {', '.join(unmatched)}")
    rows = []
    show("task", ("passed", "steps", "tokens in", "tokens out", "seconds"))
    with tempfile.TemporaryDirectory() as scratch:
        for task in sorted({each for pattern in args.only or "*" for each in TASKS.glob(pattern)}):
            counts, status = attempt(task, (args.keep or Path(scratch)).resolve() / task.name, flags)
            rows.append(counts)
            show(task.name, counts, status)
    show(f"all {len(rows)}", map(sum, zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
