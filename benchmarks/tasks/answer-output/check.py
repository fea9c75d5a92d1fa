import re
import sys

answer = sys.stdin.read()
assert re.search(r"\b60,?116\b", answer)
