"""Small coding tasks, each in a fresh folder and session: how many get done?

python benchmarks/task_success.py [--only GLOB] [--keep DIR] --model ollama/NAME [any other flag of wakeline]
python benchmarks/task_success.py [--only GLOB] [--keep DIR] --aider PROGRAM --model ollama_chat/NAME [flags of aider]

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
from dataclasses import dataclass
from functools import partial
from pathlib import Path

TASKS = Path(__file__).parent / "tasks"
MOST_STEPS, LONGEST_S = 16, 600
RULES = [
    {"tool": name, "action": "block", "message": "Use the project's files."} for name in ("web_search", "fetch_url")
]
AIDER_FLAGS = [
    *("--yes-always", "--no-git", "--no-pretty", "--no-suggest-shell-commands", "--no-detect-urls"),
    *("--no-analytics", "--no-check-update", "--no-show-release-notes", "--no-show-model-warnings"),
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


@dataclass
class Outcome:
    status: str
    answer: str
    steps: int
    tokens_in: int
    tokens_out: int


def run(command, work, variables):
    """Run an assistant in the task's folder. Return what it printed, and whether it ended in time."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | variables
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=work, env=environment, text=True, **pipes) as process:
        try:
            out, err = process.communicate(timeout=LONGEST_S)
            ended_in_time = True
        except subprocess.TimeoutExpired:
            process.terminate()
            out, err = process.communicate()
            ended_in_time = False
    if ended_in_time and not out:
        sys.exit(err)
    return out, ended_in_time


def ask_wakeline(prompt, work, flags):
    folder = work.parent
    (folder / "rules").mkdir()
    (folder / "rules" / "offline.json").write_text(json.dumps(RULES))
    command = [sys.executable, "-P", "-m", "wakeline", "--sandbox", "--auto-approve", "--output=json"]
    command += [f"--state-file={folder / 'state.json'}", f"--max-iterations={MOST_STEPS}", *flags, "-p", prompt]
    out, _ = run(command, work, {"WAKELINE_RULES_DIR": str(folder / "rules")})
    result = json.loads(out)
    [ledger] = folder.glob("state.d/sessions/*/ledger.jsonl")
    steps = sum(json.loads(line)["type"] == "model_replied" for line in ledger.read_bytes().splitlines())
    usage = result["usage"]
    return Outcome(result["status"], result["response"], steps, usage["input_tokens"], usage["output_tokens"])


def ask_aider(program, prompt, work, flags):
    """aider is given every file of the task, as its users add files by hand."""
    home = work.parent
    (home / ".aider/caches").mkdir(parents=True)
    # Without this table it would download one.
    (home / ".aider/caches/model_prices_and_context_window.json").write_text('{"none": {}}')
    files = [str(path.relative_to(work)) for path in sorted(work.rglob("*")) if path.is_file()]
    command = [program, *AIDER_FLAGS, f"--llm-history-file={home / 'replies'}", f"--analytics-log={home / 'events'}"]
    command += [f"--chat-history-file={home / 'chat'}", f"--input-history-file={home / 'input'}"]
    command += [*flags, f"--message={prompt}", *files]
    _, ended_in_time = run(command, work, {"HOME": str(home), "LITELLM_LOCAL_MODEL_COST_MAP": "True"})
    last_reply = (home / "replies").read_text().rpartition("LLM RESPONSE")[2]
    answer = "\n".join(line.removeprefix("ASSISTANT ") for line in last_reply.splitlines()[1:])
    events = map(json.loads, (home / "events").read_text().splitlines())
    sent = [event["properties"] for event in events if event["event"] == "message_send"]
    tokens_in = sum(each["prompt_tokens"] for each in sent)
    tokens_out = sum(each["completion_tokens"] for each in sent)
    return Outcome("completed" if ended_in_time else "interrupted", answer, len(sent), tokens_in, tokens_out)


def attempt(task, folder, ask, flags):
    work = shutil.copytree(task / "files", folder / "work")
    began = time.monotonic()
    outcome = ask((task / "prompt.txt").read_text(), work, flags)
    seconds = round(time.monotonic() - began)
    passed = outcome.status == "completed" and passes(task, work, outcome.answer)
    return (passed, outcome.steps, outcome.tokens_in, outcome.tokens_out, seconds), outcome.status


def show(name, cells, status=""):
    print(f"{name:<32}" + "".join(f"{each:>11}" for each in cells) + f"  {status}".rstrip(), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", action="append", metavar="GLOB")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="for each task's files and ledger")
    parser.add_argument("--aider", metavar="PROGRAM", help="give the tasks to this aider instead")
    args, flags = parser.parse_known_args()
    ask = partial(ask_aider, args.aider) if args.aider else ask_wakeline
    if unmatched := [pattern for pattern in args.only or () if not any(TASKS.glob(pattern))]:
        parser.error(f"no task matches {', '.join(unmatched)}")
    rows = []
    show("task", ("passed", "steps", "tokens in", "tokens out", "seconds"))
    with tempfile.TemporaryDirectory() as scratch:
        for task in sorted({each for pattern in args.only or "*" for each in TASKS.glob(pattern)}):
            counts, status = attempt(task, (args.keep or Path(scratch)).resolve() / task.name, ask, flags)
            rows.append(counts)
            show(task.name, counts, status)
    show(f"all {len(rows)}", map(sum, zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
