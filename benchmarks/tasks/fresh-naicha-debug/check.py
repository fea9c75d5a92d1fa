import subprocess
import sys

from order import order_total

result = subprocess.run([sys.executable, "-B", "order.py"], capture_output=True, text=True, timeout=5, check=True)
assert result.stdout.splitlines() == ["Welcome!", "Total: 28"], result.stdout
assert "DEBUG" not in result.stderr
assert order_total(["pudding", "green tea"]) == 13
assert order_total(["pudding"] * 6) == 26
