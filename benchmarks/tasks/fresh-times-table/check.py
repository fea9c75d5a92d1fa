import subprocess
import sys

for number, options, last in [(7, [], 10), (7, ["--upto", "12"], 12), (4, ["--upto", "3"], 3)]:
    command = [sys.executable, "-B", "table.py", str(number), *options]
    result = subprocess.run(command, capture_output=True, text=True, timeout=3, check=True)
    rows = [line for line in result.stdout.splitlines() if "=" in line]
    assert [int(row.split("=")[-1]) for row in rows] == [number * n for n in range(1, last + 1)], rows
