"""Time listing and searching 50,000 files under a .gitignore of 120 patterns, beside git and grep.

python benchmarks/large_tree.py
"""

import asyncio
import json
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

from wakeline.config.workspace.workspace import Workspace
from wakeline.tools.registry import TOOLS
from wakeline.tools.tool import ToolContext


def seconds(work):
    def once():
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return round(median(once() for _ in range(5)), 3)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        patterns = [form.format(n) for n in range(30) for form in ("*.ext{}", "cache{}/", "/top{}/out", "tmp{}*")]
        (root / ".gitignore").write_text("\n".join(patterns))
        for number in range(50_000):
            file = root / f"package{number // 1000}" / f"module{number // 50 % 20}" / f"file{number}.py"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"def function_{number}(value):\n    return value + 1\n" * 40)
        command = partial(subprocess.run, cwd=root, capture_output=True, check=True)
        command(["git", "init"])

        def use(name, expected, **arguments):
            tool = TOOLS[name]
            action = tool.prepare(tool.parse(arguments), ToolContext(Workspace(root)))
            assert expected in asyncio.run(action.run()).output

        cases = {
            "list_files, by name": partial(use, "list_files", "file49999", pattern="*49999*", recursive=True),
            "git ls-files": partial(command, ["git", "ls-files", "--others", "--exclude-standard"]),
            "search_files, one match": partial(use, "search_files", "file49999", pattern="function_49999"),
            "grep -ri": partial(command, ["grep", "-ri", "function_49999", "."]),
        }
        print(json.dumps({name: seconds(work) for name, work in cases.items()}, indent=2))


if __name__ == "__main__":
    main()
