import re
import sys

answer = sys.stdin.read()
assert re.search(r"helpers\.py", answer)
assert not re.search(r"(dates|cli)\.py", answer)
