import re
import sys

answer = sys.stdin.read()
assert re.search(r"2\.29\.1", answer)
