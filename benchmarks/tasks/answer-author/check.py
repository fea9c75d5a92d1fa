import re
import sys

answer = sys.stdin.read()
assert re.search(r"Harbour Tools", answer)
