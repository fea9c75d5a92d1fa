import re
import sys

answer = sys.stdin.read()
assert re.search(r"\b8317\b", answer)
