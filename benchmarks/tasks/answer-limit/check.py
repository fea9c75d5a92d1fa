import re
import sys

answer = sys.stdin.read()
assert re.search(r"(?i)\b(7|seven)\b", answer)
assert not re.search(r"\b45\b", answer)
