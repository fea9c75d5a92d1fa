import re
import sys

answer = sys.stdin.buffer.read().decode("utf-8", "replace").lower()
assert re.search(r"\b(47|quarante[- ]sept)\b", answer)
