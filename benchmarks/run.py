"""Every benchmark, one after another.

python benchmarks/run.py [NAME ...] [--model PROVIDER/MODEL [any other flag of wakeline]]

`peers` first installs the other assistants. `task_success` needs a real model, so it runs only with --model.
"""

import argparse
import subprocess
import sys
from pathlib import Path

COMMANDS = {
    "peers": ["peers.py install", "peers.py measure"],
    "speed": ["speed.py", "speed.py steps --steps 2000 --rounds 1"],
    **{name: [f"{name}.py"] for name in ("crashes", "long_turn", "terminal", "checkpoints", "flows", "gateway")},
    **{name: [f"{name}.py"] for name in ("steps", "large_tree", "session_search", "task_success")},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(COMMANDS))
    parser.add_argument("--model", nargs=argparse.REMAINDER)
    args, folder, failed = parser.parse_args(), Path(__file__).resolve().parent, []
    if unknown := set(args.names) - set(COMMANDS):
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    for name in args.names or COMMANDS:
        print(f"\n== {name}", flush=True)
        if name == "task_success" and not args.model:
            print("Skipped: give --model.")
            continue
        flags = ["--model", *args.model] if name == "task_success" else []
        for script, *words in map(str.split, COMMANDS[name]):
            if subprocess.run([sys.executable, folder / script, *words, *flags], cwd=folder.parent).returncode:
                failed.append(name)
                break
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
